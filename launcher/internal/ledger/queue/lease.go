package queue

// This file is the policy behind ledger.Lessor.

import (
	"fmt"
	"slices"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
)

type announcement struct {
	Farm       ledger.Farm
	Token, PID int
	Since      int64 // in Unix nanoseconds
}

// Shrink gives back all of a running step's resources but keep.
func (q *Queue) Shrink(token, id int, keep engine.Holding) error {
	h := q.findOwn(token, id)
	if h == nil || h.Stage != Running {
		return ledger.NotBooked(id)
	}
	if !ledger.IsEmpty(ledger.Without(keep, ledger.TallyOf(h.Holdings).On(keep.Node))) {
		return fmt.Errorf("step %d cannot keep more than it holds", id)
	}
	q.vacate(h)
	h.Holdings = []engine.Holding{keep}
	q.occupy(h)
	q.save(h)
	q.schedule()
	return nil
}

// ReserveIDs sets consecutive step ids aside.
func (q *Queue) ReserveIDs(count int) (first int) {
	first, q.NextID = q.NextID, q.NextID+max(count, 0)
	return first
}

// Wanted names the nodes that the first waiting steps claim.
func (q *Queue) Wanted() (nodes []string) {
	count := 0
	for d := range q.demands() {
		nodes, count = append(nodes, ledger.NodeNames(d.Claim)...), count+1
		if count == shortPass {
			break
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// Announce lists an owner's farm among the steps, until it has no Items.
func (q *Queue) Announce(token, pid int, farm ledger.Farm) {
	key, listed := idKey(farmTable, token), announcement{Token: token, PID: pid, Since: time.Now().UnixNano()}
	if farm.Items <= 0 {
		q.records.Delete(key)
		return
	}
	q.get(key, &listed)
	listed.Farm = farm.Short()
	q.put(key, &listed)
}
