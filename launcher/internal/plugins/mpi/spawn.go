package mpi

// This file runs the steps that a try's ranks spawn, and those that these spawn in turn. The try lasts until all have ended.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
	"glaunch/pmi"
)

// relativesPatience bounds the wait for cores that earlier spawned steps hold. Those may be about to end, or be waiting for the caller.
const relativesPatience = 10 * time.Second

// spawner belongs to the try's goroutine.
type spawner struct {
	offer    offer
	began    time.Time
	children []*child // that have not ended
	status   int      // the highest of those that have
}

// child is a spawned step.
type child struct {
	*pmi.Spawn
	offer   offer
	signals chan protocol.Signal
	started atomic.Pointer[engine.Plan]
	ended   chan struct{}
	result  step.Result
	err     error
}

func (s *spawner) start(t *step.Try, wanted *pmi.Spawn) {
	request, err := s.plan(t, wanted)
	if err != nil {
		refuse(t, wanted, err)
		wanted.End()
		return
	}
	c := &child{Spawn: wanted, offer: s.offer, signals: make(chan protocol.Signal, 16), ended: make(chan struct{})}
	c.offer.Parent = &wanted.Parent
	s.children = append(s.children, c)

	runner := *t.Runner
	runner.Caller.Step = t.Key // so that the ledger lets it pass those who wait for the parent
	runner.Plugins = slices.Clone(runner.Plugins)
	runner.Plugins[slices.IndexFunc(runner.Plugins, func(p step.Plugin) bool { return p.Name == name })] = launcherFor(c)
	streams := step.Streams{Console: t.Console, Signals: c.signals}
	streams.Output, streams.Error = t.Destinations()
	release := t.Hold()
	go c.watchParent()
	go func() {
		c.result, c.err = runner.Run(context.Background(), request, streams)
		close(c.ended)
		t.Post(func() {
			s.judge(t, c)
			release()
		})
	}()
}

func refuse(t *step.Try, wanted *pmi.Spawn, err error) {
	t.Console.Warning(fmt.Sprintf("rank %d cannot spawn: %v", wanted.Parent.Rank, err))
}

// plan refuses what can never fit beside the parent.
func (s *spawner) plan(t *step.Try, wanted *pmi.Spawn) (*step.Request, error) {
	switch {
	case t.Ledger == nil || t.Request.Farm.List != "":
		return nil, errors.New("a farm's item has only the cores that it started with")
	case t.IsEnding():
		return nil, errors.New("the step is ending")
	}
	job, _ := t.Nodes.Allocation()
	request, err := requestFor(t.Request, &t.Caller, wanted.Programs, &job)
	if err != nil {
		return nil, err
	}
	if limit := t.Request.TimeLimit; limit > 0 {
		request.TimeLimit = max(limit-time.Since(s.began), time.Second)
	}
	place := func(held []engine.Holding) error {
		_, err := engine.Place(job, request.Resources(), engine.Usage{Held: held})
		return err
	}
	held := holdings(&t.Booking.Plan)
	for _, c := range s.children {
		held = append(held, holdings(c.started.Load())...)
	}
	if len(request.Components) > 1 && place(held) != nil {
		shareNodes(request, &job, held)
	}
	besideParent, besideAll := place(holdings(&t.Booking.Plan)), place(held)
	switch {
	case besideAll != nil && (s.offer.Mpiexec.Oversubscribes || t.Request.Components[0].Request.Overcommit):
		oversubscribe(request)
	case errors.Is(besideParent, engine.ErrBusy):
		return nil, fmt.Errorf("its own step %s holds what the new ranks need; start that with -c or --exact, and fewer ranks, or add -O to share CPUs", t.Name())
	case besideParent != nil:
		return nil, besideParent
	case besideAll != nil || slices.ContainsFunc(s.children, func(c *child) bool { return c.started.Load() == nil }):
		request.Immediate = new(relativesPatience)
	}
	return request, nil
}

func holdings(plan *engine.Plan) (held []engine.Holding) {
	if plan == nil || plan.Sharing != engine.Booked {
		return nil
	}
	for i := range plan.Nodes {
		held = append(held, plan.Nodes[i].Holding)
	}
	return held
}

func (c *child) watchParent() {
	select {
	case <-c.Orphaned:
		protocol.Killing().Offer(c.signals)
	case <-c.ended:
	}
}

func (c *child) isOrphaned() bool {
	select {
	case <-c.Orphaned:
		return true
	default:
		return false
	}
}

// judge takes the end of a child. One that has left its parent waiting ends them all, as under mpirun.
func (s *spawner) judge(t *step.Try, c *child) {
	s.children = slices.DeleteFunc(s.children, func(other *child) bool { return other == c })
	outcome := c.End()
	switch {
	case c.err != nil && outcome == pmi.Refused:
		refuse(t, c.Spawn, c.err)
	case c.err != nil:
		t.Fail(1, c.err.Error())
	case outcome == pmi.Broken && !t.IsEnding() && !c.isOrphaned():
		t.Fail(max(c.result.Status, 1), fmt.Sprintf("the spawned step %s.%d has failed, so the ranks that spawned it are killed", t.JobID, c.result.StepID))
	case outcome != pmi.Refused:
		s.status = max(s.status, c.result.Status)
	}
}

// forward gives the children what the try's own tasks get. Any signal would cancel one that still waits for its cores.
func (s *spawner) forward(_ *step.Try, signal protocol.Signal) {
	signal.Source = protocol.FromStep
	for _, c := range s.children {
		if signal.Ends() || c.started.Load() != nil {
			signal.Offer(c.signals)
		}
	}
}

// finish finds children left only if the try has been abandoned.
func (s *spawner) finish(t *step.Try) (again bool) {
	s.forward(t, protocol.Killing())
	for _, c := range s.children {
		<-c.ended
	}
	t.Result.Status = cmp.Or(t.Result.Status, s.status)
	return false
}
