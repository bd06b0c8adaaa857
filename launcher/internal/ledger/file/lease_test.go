package file

import (
	"errors"
	"slices"
	"testing"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
)

func TestAFarmLeasesShrinksAndRemembers(t *testing.T) {
	f := newFixture(t, cluster(1, 4, 0))
	lease := f.run(4, func(r *protocol.BookingRequest) { r.Lease = true })
	first, err := f.ReserveStepIDs(10)
	must(t, errors.Join(err, f.Announce(ledger.Farm{Name: "list", Items: 5})))
	waiter := f.queue(1)
	if wanted, err := f.Wanted(); err != nil || !slices.Equal(wanted, []string{"n1"}) || first != 1 || waiter.id != 11 {
		t.Errorf("%v are wanted (%v), and the ids are %d and %d", wanted, err, first, waiter.id)
	}
	if steps, _ := f.Steps(); !steps[0].Lease || steps[2].State != ledger.Pending || steps[2].Items != 5 {
		t.Errorf("the steps are %+v", steps)
	}
	must(t, f.Shrink(lease.StepID, engine.Holding{Node: "n1", CPUs: idset.Range(0, 2)}))
	waiter.started()
	expectError(t, f.Shrink(lease.StepID, engine.Holding{Node: "n1", CPUs: idset.Range(0, 3)}), "more than it holds")
	f.end(lease)
	must(t, errors.Join(f.Remember([]ledger.Record{{Step: 1}, {Step: 2}}, ""), f.Announce(ledger.Farm{})))
	records := f.ended()
	if steps, _ := f.Steps(); len(records) != 2 || len(steps) != 1 {
		t.Errorf("the history is %+v, and the steps are %+v", records, steps)
	}
}
