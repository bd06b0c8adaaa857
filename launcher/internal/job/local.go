package job

// This file finds the jobs that need no Slurm and no network: this machine, and rehearsals.

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"glaunch/engine"
	"glaunch/launcher/internal/allocation"
	"glaunch/launcher/internal/statedir"
)

const threadsFile = "/threads-per-core"

func (j *Job) discoverMachine() error {
	j.ID, j.Here = madeUpID(0), j.env.NodeName()
	if err := j.enter(statedir.Machine); err != nil {
		return err
	}
	node, err := j.thisNode()
	j.Allocation = engine.Allocation{Name: "this machine", Nodes: []engine.Node{node}, Defaults: engine.SiteDefaults{WholeStepsTakeGPUs: true}}
	return err
}

func (j *Job) thisNode() (engine.Node, error) {
	if j.purpose == inspecting {
		return allocation.ThisNode(j.Here, j.env, "")
	}
	return allocation.ThisNode(j.Here, j.env, j.StateDir)
}

func (j *Job) discoverRehearsal() (err error) {
	description := j.env.Get(clusterVariable)
	if j.Allocation, err = allocation.Described(description); err != nil {
		return err
	}
	j.Variables = []string{clusterVariable + "=" + absoluteIfFile(description)}
	j.ID, j.Here = cmp.Or(j.env.Get("SLURM_JOB_ID"), madeUpID(0)), j.env.Get("SLURMD_NODENAME")
	if id := j.env.JobID(); id != "" {
		j.Allocation.Name = "job " + id
	}
	if !slices.ContainsFunc(j.Allocation.Nodes, func(n engine.Node) bool { return n.Name == j.Here }) {
		j.Here = j.Allocation.Nodes[0].Name
	}
	if err := j.enter(j.rehearsalScope()); err != nil {
		return err
	}
	j.Allocation.ThreadsPerCore = cmp.Or(j.rehearsedThreadsPerCore(), j.Allocation.ThreadsPerCore)
	return nil
}

// absoluteIfFile lets a task in another directory find the file.
func absoluteIfFile(text string) string {
	if _, err := os.Stat(text); err != nil {
		return text
	}
	path, _ := filepath.Abs(text)
	return cmp.Or(path, text)
}

func (j *Job) rehearsalScope() string {
	parts := [][]byte{[]byte(j.ID)}
	for _, node := range j.Allocation.Nodes {
		parts = append(parts, []byte(node.Name), []byte(node.CPUs.String()), []byte(node.GPUs.String()))
	}
	parts = append(parts, allocation.EncodeNode(j.Allocation.Nodes[0]))
	return "rehearsal-" + strconv.FormatUint(digest(parts...), 16)
}

// rehearsedThreadsPerCore keeps the script's limit for nested steps, whose variable may be their parent's option.
func (j *Job) rehearsedThreadsPerCore() int {
	path := j.StateDir + threadsFile
	if j.nested() {
		text, _ := os.Readlink(path)
		threads, _ := strconv.Atoi(text)
		return threads
	}
	threads := j.env.Number("SLURM_THREADS_PER_CORE")
	if threads > 0 && j.purpose == launching {
		_ = os.Symlink(strconv.Itoa(threads), path) // written in one move; the first step's stays
	}
	return threads
}
