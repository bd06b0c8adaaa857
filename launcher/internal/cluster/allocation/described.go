// Reading GLAUNCH_CLUSTER: the path of a cluster file, or a description in one line.

package allocation

import (
	"fmt"
	"io"
	"os"
	"strings"

	"glaunch/engine"
	"glaunch/launcher/internal/sys/text"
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
func Described(description string) (engine.Allocation, error) {
	if isOneLine(description) {
		described, err := parseLine(description)
		if err != nil {
			return engine.Allocation{}, fmt.Errorf("GLAUNCH_CLUSTER: %w", err)
		}
		return described, nil
	}
	data, err := readClusterFile(description)
	if err != nil {
		return engine.Allocation{}, fmt.Errorf("GLAUNCH_CLUSTER: cannot read %.200q: %w; name a cluster file, or describe the nodes as in %s",
			description, err, exampleLine)
	}
	described, err := parseCluster(data)
	if err != nil {
		return engine.Allocation{}, fmt.Errorf("cluster file %q: %w", description, err)
	}
	return described, nil
}

func isOneLine(description string) bool {
	if !strings.Contains(description, "=") || strings.Contains(description, "/") {
		return false
	}
	_, err := os.Stat(description)
	return err != nil
}

func readClusterFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, text.WithoutPath(err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB (alike nodes can share an entry named n[1-100])", maxFileBytes>>20)
	}
	return data, text.WithoutPath(err)
}
