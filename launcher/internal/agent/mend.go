package agent

// This file replaces lost agents, and decides when the hub ends.

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/lockfile"
	"glaunch/launcher/internal/slurm"
	"glaunch/launcher/internal/wire"
)

const (
	gatherLosses = 100 * time.Millisecond // so that agents that die together share one srun
	probePause   = 2 * time.Second
	longestPause = 5 * time.Minute
	// afterSIGTERM is how long the job may take to end its agents before the hub believes that it goes on.
	afterSIGTERM = 2 * time.Second
)

func (h *hub) lose(index int, cause error) {
	h.note("the agent on %s %s", h.Shares[index].Node, lossOf(cause))
	status := Starting
	if wire.IsSilence(cause) {
		status = Down
	}
	h.mark([]int{index}, status)
	select {
	case h.trouble <- struct{}{}:
	default:
	}
}

func (h *hub) mark(members []int, status Status) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, index := range members {
		h.roster.Members[index].Status, h.links[index] = status, nil
	}
	if h.isTerminating() { // each end would otherwise send every agent a roster
		return
	}
	if err := h.announce(); err != nil {
		h.note("%v", err)
	}
}

func (h *hub) isTerminating() bool { return time.Since(h.terminated) < afterSIGTERM }

func (h *hub) mendUntilTheEnd() {
	abandoned := h.watchShell()
	var retry <-chan time.Time
	for pause := probePause; ; {
		select {
		case <-abandoned:
			return
		case <-h.trouble:
			time.Sleep(gatherLosses)
		case <-retry:
		}
		lost, terminating := h.lost()
		var err error
		if !terminating {
			err = h.replace(lost)
		}
		if len(lost) == len(h.Shares) && (terminating || err != nil) {
			return
		}
		if pause = min(2*pause, longestPause); err == nil {
			pause = probePause
		}
		if retry = nil; len(lost) > 0 {
			retry = time.After(pause)
		}
	}
}

func (h *hub) lost() (members map[int]Member, terminating bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	members = map[int]Member{}
	for index, member := range h.roster.Members {
		if member.Status != Up {
			members[index] = member
		}
	}
	return members, h.isTerminating()
}

// replace starts agents on those of the nodes that answer.
func (h *hub) replace(lost map[int]Member) error {
	members := reachable(lost, len(h.Shares))
	if len(members) == 0 {
		return nil
	}
	shares := make([]slurm.NodeAllocation, len(members))
	for i, index := range members {
		shares[i] = h.Shares[index]
	}
	arrivals, err := h.recruit(shares, restartLimit-probePause)
	if err == nil {
		err = h.enlist(members, arrivals)
	}
	if err != nil {
		h.note("cannot start new agents: %v", err)
		h.mark(members, Down)
	}
	return err
}

// reachable costs the controller nothing. A refusal, too, shows that the node answers.
func reachable(lost map[int]Member, all int) (members []int) {
	answers := make([]bool, all)
	_ = inParallel(all, func(index int) error {
		member, isLost := lost[index]
		answers[index] = isLost && (member.Status == Starting || slices.ContainsFunc(member.Addresses, answersAt))
		return nil
	})
	for index, yes := range answers {
		if yes {
			members = append(members, index)
		}
	}
	return members
}

func answersAt(address string) bool {
	conn, err := wire.Connect(address)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil || errors.Is(err, unix.ECONNREFUSED)
}

// watchShell ends a job that has no Slurm to end it: once the shell that began it is gone and no launcher runs.
func (h *hub) watchShell() <-chan struct{} {
	if h.Shell == 0 {
		return nil
	}
	abandoned := make(chan struct{})
	go func() {
		for time.Sleep(time.Second); h.Shell > 1 && unix.Kill(h.Shell, 0) == nil; {
			time.Sleep(time.Second)
		}
		users, _ := lockfile.Lock(h.StateDir+UsersLock, lockfile.Exclusive)
		h.withdraw()
		_ = users.Close()
		close(abandoned)
	}()
	return abandoned
}
