package job

// This file finds the jobs that need no Slurm and no network: this machine, and rehearsals.

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/allocation"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/statedir"
)

func (s search) findMachine() error {
	s.ID, s.Here = madeUpID(0), s.env.NodeName()
	if err := s.enter(statedir.Machine); err != nil {
		return err
	}
	node, err := s.thisNode()
	s.Allocation = engine.Allocation{Name: "this machine", Nodes: []engine.Node{node}, Defaults: engine.SiteDefaults{WholeStepsTakeGPUs: true}}
	return err
}

func (s search) thisNode() (engine.Node, error) {
	if s.reach == Look {
		return allocation.ThisNode(s.Here, s.env, "", s.supervisor)
	}
	return allocation.ThisNode(s.Here, s.env, s.StateDir, s.supervisor)
}

func (s search) findRehearsal() (err error) {
	description := s.env.Get(clusterVariable)
	if s.Allocation, err = allocation.Described(description); err != nil {
		return err
	}
	s.Variables = append(s.Variables, clusterVariable+"="+absoluteIfFile(description))
	s.ID, s.Here = cmp.Or(s.env.Get("SLURM_JOB_ID"), madeUpID(0)), s.env.Get("SLURMD_NODENAME")
	if id := s.env.JobID(); id != "" {
		s.Allocation.Name = "job " + id
	}
	if !slices.ContainsFunc(s.Allocation.Nodes, func(n engine.Node) bool { return n.Name == s.Here }) {
		s.Here = s.Allocation.Nodes[0].Name
	}
	if err := s.enter(s.rehearsalScope()); err != nil {
		return err
	}
	s.Allocation.ThreadsPerCore = cmp.Or(s.rehearsedThreadsPerCore(), s.Allocation.ThreadsPerCore)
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

func (s search) rehearsalScope() string {
	parts := [][]byte{[]byte(s.ID)}
	for _, node := range s.Allocation.Nodes {
		parts = append(parts, []byte(node.Name), []byte(node.CPUs.String()), []byte(node.GPUs.String()))
	}
	parts = append(parts, codec.Encode(nil, &s.Allocation.Nodes[0]))
	return "rehearsal-" + strconv.FormatUint(digest(parts...), 16)
}

// rehearsedThreadsPerCore keeps the script's limit for nested steps, whose variable may be their parent's option.
func (s search) rehearsedThreadsPerCore() int {
	path := statedir.Folder(s.StateDir).Path(statedir.ThreadsPerCore)
	if s.nested() {
		text, _ := os.Readlink(path)
		threads, _ := strconv.Atoi(text)
		return threads
	}
	threads := s.env.Number("SLURM_THREADS_PER_CORE")
	if threads > 0 && s.reach == Launch {
		_ = os.Symlink(strconv.Itoa(threads), path) // written in one move; the first step's stays
	}
	return threads
}
