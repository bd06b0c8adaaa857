package slurm

// This file runs scontrol, and takes an answer only if it is whole.

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"glaunch/launcher/internal/sys/process"
)

const defaultMessageTimeout = 10 * time.Second

// An answer is what a query printed, and why that cannot be relied on.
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

// show includes hidden partitions and their nodes. The user's defaults for scontrol play no part.
func (c Client) show(what string, limit time.Duration, isWhole func(string) bool, args ...string) answer {
	path, err := FindCommand(c.Env, "scontrol")
	if err != nil {
		return answer{err: err}
	}
	env := append(withoutPrefixes(os.Environ(), "SCONTROL_", "SLURM_CLUSTERS=", "SLURM_TIME_FORMAT=", "SLURM_BITSTR_LEN=", "SLURM_TOPO_LEN=", "SLURM_JSON=", "SLURM_YAML="),
		"SLURM_TIME_FORMAT=%s")
	output, err := c.Supervisor.Output(process.Command{Path: path, Args: append([]string{"scontrol", "--all"}, args...), Env: env}, limit)
	if err == nil && !isWhole(string(output)) {
		err = errors.New("its answer is incomplete")
	}
	if err != nil {
		return answer{string(output), fmt.Errorf("scontrol does not show %s: %w", what, err)}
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

// ShowSteps shows those of a job, with times in Unix seconds. Of one that has none it may show nothing.
func (c Client) ShowSteps(job string) (string, error) {
	shown := c.show("the steps of job "+job, c.patience(), func(string) bool { return true }, "show", "step", job)
	if shown.err != nil && strings.Contains(shown.text+shown.err.Error(), "not found") {
		return "", nil
	}
	return shown.text, shown.err
}

// ClusterName is empty where Slurm cannot be asked.
func (c Client) ClusterName() string {
	if name := c.Env.Get("SLURM_CLUSTER_NAME"); name != "" {
		return name
	}
	return parseConfig(c.showConfig().text)["ClusterName"]
}
