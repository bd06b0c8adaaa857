// Reading GLAUNCH_CLUSTER: the path of a cluster file, or a description in one line.

package allocation

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"glaunch/engine"
)

// The limits of a described cluster.
const (
	maxFileBytes = 16 << 20
	maxNodes     = 1 << 16
	maxCPUs      = 8192 // a node's; the most that Linux can be built for
	maxMemoryMB  = 1 << 40
)

// defaultMemoryMB is ample, so that a description which names no memory does not refuse steps over it.
const defaultMemoryMB = 1 << 20

const exampleLine = "nodes=2,sockets=2,cores=8,threads=2,gpus=4"

// Described returns the allocation in a cluster file, or in a line such as "nodes=2,cores=8,gpus=4".
func Described(text string) (engine.Allocation, error) {
	if isOneLine(text) {
		described, err := parseLine(text)
		if err != nil {
			return engine.Allocation{}, fmt.Errorf("GLAUNCH_CLUSTER: %w", err)
		}
		return described, nil
	}
	data, err := readClusterFile(text)
	if err != nil {
		return engine.Allocation{}, fmt.Errorf("GLAUNCH_CLUSTER: cannot read %.200q: %w; name a cluster file, or describe the nodes as in %s",
			text, err, exampleLine)
	}
	described, err := parseCluster(data)
	if err != nil {
		return engine.Allocation{}, fmt.Errorf("cluster file %q: %w", text, err)
	}
	return described, nil
}

func isOneLine(text string) bool {
	if !strings.Contains(text, "=") || strings.Contains(text, "/") {
		return false
	}
	_, err := os.Stat(text)
	return err != nil
}

func readClusterFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB (alike nodes can share an entry named n[1-100])", maxFileBytes>>20)
	}
	return data, withoutPath(err)
}

func withoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
