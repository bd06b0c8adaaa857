package slurm

// This file runs scontrol, and takes an answer only if it is whole.

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"glaunch/launcher/internal/sys/process"
)

const defaultMessageTimeout = 10 * time.Second

// An answer is what a query printed, or why that is not known.
type answer struct {
	text string
	err  error
}

// patience is twice the site's MessageTimeout. That is read from slurm.conf, since the controller may be too busy to tell.
func (c Client) patience() time.Duration {
	timeout := defaultMessageTimeout
	_ = readConf(c.Env.confPath(), func(line fields) error { // a file that users cannot read leaves Slurm's default
		timeout = cmp.Or(seconds(count(line["messagetimeout"])), timeout)
		return nil
	})
	return 2 * timeout
}

// scontrol returns that program's path, or "".
func (c Client) scontrol() string {
	if path := process.LookPath("scontrol", os.Environ(), "/"); filepath.IsAbs(path) {
		return path
	}
	srun, err := FindSrun(c.Env)
	if err != nil {
		return ""
	}
	target, _ := filepath.EvalSymlinks(srun)
	for _, beside := range []string{srun, target} {
		if path := filepath.Join(filepath.Dir(beside), "scontrol"); isCommand(path) {
			return path
		}
	}
	return ""
}

// show includes hidden partitions and their nodes. The user's defaults for scontrol play no part.
func (c Client) show(what string, limit time.Duration, isWhole func(string) bool, args ...string) answer {
	env := append(withoutPrefixes(os.Environ(), "SCONTROL_", "SLURM_CLUSTERS=", "SLURM_TIME_FORMAT=", "SLURM_BITSTR_LEN=", "SLURM_TOPO_LEN=", "SLURM_JSON=", "SLURM_YAML="),
		"SLURM_TIME_FORMAT=%s")
	output, err := c.Supervisor.Output(process.Command{Path: c.scontrol(), Args: append([]string{"scontrol", "--all"}, args...), Env: env}, limit)
	if err == nil && !isWhole(string(output)) {
		err = errors.New("its answer is incomplete")
	}
	if err != nil {
		return answer{err: fmt.Errorf("scontrol does not show %s: %w", what, err)}
	}
	return answer{text: string(output)}
}

func endsARecord(text string) bool { return strings.HasSuffix(text, "\n\n") }

// showConfig goes by the controller's state, which follows the last setting.
func (c Client) showConfig() answer {
	return c.show("the site's settings", c.patience(), func(text string) bool { return strings.Contains(text, "\nSlurmctld(") }, "show", "config")
}

func (c Client) showJob(id string, limit time.Duration) ([]jobRecord, error) {
	shown := c.show("job "+id, limit, endsARecord, "--details", "show", "job", id)
	if shown.err != nil {
		return nil, shown.err
	}
	return parseJob(shown.text, id)
}

func (c Client) showNodes(nodes []NodeAllocation) answer {
	if len(nodes) == 0 {
		return answer{}
	}
	return c.show("the job's nodes", c.patience(), func(text string) bool {
		records := nodeRecords(text)
		for _, node := range nodes {
			if count(records[node.Node]["CPUTot"]) == 0 {
				return false
			}
		}
		return strings.HasSuffix(text, "\n")
	}, "--oneliner", "show", "node", nodeList(nodes))
}

func (c Client) showPartition(name string) answer {
	if name == "" {
		return answer{}
	}
	return c.show("partition "+name, c.patience(), endsARecord, "show", "partition", name)
}

// showTopology shows the site's default if name is empty. A flat one has no lines.
func (c Client) showTopology(name string) answer {
	return c.show("the network's topology", c.patience(), func(text string) bool { return text == "" || strings.HasSuffix(text, "\n") },
		append([]string{"show", "topology"}, strings.Fields(name)...)...)
}
