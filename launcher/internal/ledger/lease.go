package ledger

// This file serves a farm that books whole blocks, and runs its items in them without the ledger.

import (
	"context"
	"fmt"
	"slices"
	"time"

	"glaunch/engine"
)

// Lessor is what such a farm needs beside Book, with BookingRequest.Lease, and Release.
type Lessor interface {
	// Shrink gives back all of a booking but keep, which names a part of what it holds on one node.
	Shrink(stepID int, keep engine.Holding) error
	// ReserveStepIDs sets consecutive ids aside.
	ReserveStepIDs(count int) (first int, err error)
	// Remember adds records to the job's history, and to a file of the user's if one is named.
	Remember(records []Record, historyFile string) error
	// Wanted names the nodes that the first waiting steps claim.
	Wanted() (nodes []string, err error)
	// Announce lists this process's farm among the steps, until it has no Items or the process ends.
	Announce(farm Farm) error
}

// Farm is what a farm has still to run.
type Farm struct {
	Name    string
	Command []string
	Items   int
}

type announcement struct {
	Farm       Farm
	Token, PID int
	Since      int64 // in Unix nanoseconds
}

// Shrink implements Lessor.
func (f *File) Shrink(stepID int, keep engine.Holding) error {
	return f.change(stepID, func(s *state, h *entry) error {
		if held := (tally{Nodes: h.Holdings}); !isEmpty(without(keep, held.on(keep.Node))) {
			return fmt.Errorf("step %d cannot keep more than it holds", stepID)
		}
		s.vacate(h)
		h.Holdings = []engine.Holding{keep}
		s.occupy(h)
		s.save(h)
		return f.passOn(s)
	})
}

// ReserveStepIDs implements Lessor.
func (f *File) ReserveStepIDs(count int) (first int, err error) {
	err = f.transact(context.Background(), func(s *state) error {
		first = s.NextID
		s.NextID += max(count, 0)
		return f.commit(s)
	})
	return first, err
}

// Wanted implements Lessor.
func (f *File) Wanted() (nodes []string, err error) {
	err = f.transact(context.Background(), func(s *state) error {
		count := 0
		for d := range s.demands() {
			if nodes, count = append(nodes, nodeNames(d.Claim)...), count+1; count == shortWalk {
				break
			}
		}
		return nil
	})
	slices.Sort(nodes)
	return slices.Compact(nodes), err
}

// Announce implements Lessor.
func (f *File) Announce(farm Farm) error { return f.AnnounceFor(Ticket{PID: f.self.PID}, farm) }

// AnnounceFor is Announce for a client.
func (f *File) AnnounceFor(ticket Ticket, farm Farm) error {
	farm.Name, farm.Command = cut(farm.Name, nameBytes), shorten(farm.Command, listedCommandBytes)
	if err := f.own(func() { f.announced = farm.Items > 0 }); err != nil {
		return err
	}
	return f.transact(context.Background(), func(s *state) error {
		key, sign := idKey(farmTable, f.self.Token), announcement{Token: f.self.Token, PID: ticket.PID, Since: time.Now().UnixNano()}
		s.get(key, &sign)
		if sign.Farm = farm; farm.Items > 0 {
			s.put(key, &sign)
		} else {
			s.records.Delete(key)
		}
		return f.commit(s)
	})
}

func (f *File) dropDeadFarms(s *state) {
	for sign := range scan[announcement](s, farmTable, 0) {
		if !f.store.TokenHeld(sign.Token) {
			s.records.Delete(idKey(farmTable, sign.Token))
		}
	}
}
