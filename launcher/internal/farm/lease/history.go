package lease

// This file adds the leased items to the job's history, where they stand as steps.

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/farm/attempt"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
)

const recordsAtOnce = 256

type recorder struct {
	*Pool
	job ledger.Label

	adding  sync.Mutex
	records []ledger.Record
}

func (r *recorder) add(a *attempt.Attempt, ended *attempt.Ended, plan *engine.Plan) {
	label, held := r.job, plan.Nodes[0].Holding
	label.Describe(r.Filler.Name(a.Request, a.Item), r.Filler.CommandOf(a.Request, a.Item))
	label.TimeLimit = a.Request.TimeLimit
	label.Tasks, label.Submitted, label.Started, held.Node = plan.Tasks, ended.Start.UnixNano(), ended.Start.UnixNano(), ended.Nodes[0]
	record := label.Record(ended.StepID, []engine.Holding{held}, ended.Recorded())
	r.adding.Lock()
	defer r.adding.Unlock()
	r.records = append(r.records, record)
}

func (r *recorder) run() {
	var records []ledger.Record
	for warned, more := false, true; more; {
		select {
		case <-time.After(roundPause):
		case <-r.closing:
			more = false
		}
		r.adding.Lock()
		records, r.records = r.records, records[:0]
		r.adding.Unlock()
		for some := range slices.Chunk(records, recordsAtOnce) {
			if err := r.Ledger.Remember(some, protocol.HistoryFile(r.Setting.Caller.Getenv, r.Setting.JobID)); err != nil && !warned {
				warned = true
				r.Console.Warning(fmt.Sprintf("items are missing from the job's history: %v", err))
			}
		}
	}
}
