package pmix

// This file puts jobs and requests to spawn into Frames, and takes them out.

import (
	"slices"

	"glaunch/pmi"
)

// Setup is all that the helper must know.
type Setup struct {
	Job  pmi.Job
	Node int
	Dir  string // private, for libpmix's and Open MPI's session files
}

// SendSetup opens the conversation.
func (l *Link) SendSetup(s Setup) {
	l.Send(jobFrame(s.Job))
	rest := Frame{Kind: Begin, Numbers: []int{s.Node, s.Job.Universe}, Data: []byte(s.Dir)}
	if parent := s.Job.Parent; parent != nil {
		rest.Name, rest.Rank = parent.Name, parent.Rank
	}
	l.Send(rest)
}

// ReceiveSetup is the other end of SendSetup.
func (l *Link) ReceiveSetup() (Setup, error) {
	first, _ := l.Receive()
	rest, err := l.Receive()
	if err != nil {
		return Setup{}, err
	}
	s := Setup{Job: first.Job(), Node: rest.Numbers[0], Dir: string(rest.Data)}
	s.Job.Universe = rest.Numbers[1]
	if rest.Name != "" {
		s.Job.Parent = &pmi.Parent{Name: rest.Name, Rank: rest.Rank}
	}
	return s, nil
}

func jobFrame(job pmi.Job) Frame {
	layout := job.Layout()
	f := Frame{Name: job.Name, Rank: job.Size, Lists: [][]string{layout.Nodes}}
	for _, node := range layout.NodeOfRank {
		f.Numbers = append(f.Numbers, int(node))
	}
	f.Numbers = append(f.Numbers, job.AppSizes...)
	return f
}

// Job reads the Reply to Describe.
func (f Frame) Job() pmi.Job {
	layout := pmi.Layout{Nodes: f.Lists[0]}
	for _, node := range f.Numbers[:f.Rank] {
		layout.NodeOfRank = append(layout.NodeOfRank, int32(node))
	}
	return pmi.NewJob(f.Name, layout, f.Numbers[f.Rank:]...)
}

// SpawnFrame is a rank's request to start programs.
func SpawnFrame(rank int, programs []pmi.Program) Frame {
	f := Frame{Kind: Spawn, Rank: rank}
	for _, p := range programs {
		f.Numbers, f.Lists = append(f.Numbers, p.Ranks), append(f.Lists, p.Command, p.Env, []string{p.Host, p.Dir, p.Path})
	}
	return f
}

func (f Frame) programs() (programs []pmi.Program) {
	for lists := range slices.Chunk(f.Lists, 3) {
		keys := lists[2]
		programs = append(programs, pmi.Program{
			Command: lists[0], Env: lists[1], Ranks: f.Numbers[len(programs)], Host: keys[0], Dir: keys[1], Path: keys[2],
		})
	}
	return programs
}
