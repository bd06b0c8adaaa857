package retries

// This file gets the step a full set of usable nodes, or says why there is none.

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/text"
)

const lookAgain = 2 * time.Second

// chooseFirstNodes leaves the choice to the ledger if the step has its full size without the bad nodes. Otherwise spares step in.
func (r *run) chooseFirstNodes(ctx context.Context, t *step.Try, wanted *protocol.BookingRequest) error {
	job := &wanted.Allocation
	usual, err := engine.Place(*job, wanted.Requests, engine.Usage{})
	if err != nil {
		return err
	}
	usage, _ := t.Ledger.Usage() // the booking will say what is wrong
	for _, node := range usage.Avoided {
		r.evidence.set(node, doubted, "an earlier step found it bad")
	}
	doubtful := r.worthALook(job, &wanted.Health)
	if r.placing > 0 { // the ledger knew of a node that is down
		doubtful = namesOf(job.Nodes)
	}
	if err := r.examine(ctx, t, job, doubtful); err != nil {
		return err
	}
	bad := slices.DeleteFunc(namesOf(job.Nodes), func(node string) bool { return r.evidence.standings[node] == clean })
	if narrowed, keepsSize := ledger.Exclude(job, wanted.Requests, bad); keepsSize {
		wanted.Requests = narrowed
		return nil
	}
	r.lineup = newLineup(usual, wanted.Requests, r.reserved)
	return r.mendAloud(ctx, t, nil)
}

// worthALook is all nodes if there is a check, and otherwise those that may not answer.
func (r *run) worthALook(job *engine.Allocation, health *protocol.Health) []string {
	present := namesOf(job.Nodes)
	nodes := slices.DeleteFunc(slices.Clone(present), func(node string) bool {
		return r.check == "" && !health.IsOut(node) && r.evidence.standings[node] != absent && !slices.Contains(r.lost, node)
	})
	if r.lineup != nil {
		slices.Sort(present)
		nodes = append(nodes, slices.DeleteFunc(r.lineup.nodes(), func(node string) bool { _, found := slices.BinarySearch(present, node); return found })...)
	}
	return nodes
}

func (r *run) mendAloud(ctx context.Context, t *step.Try, doubtful []string) error {
	job, _ := t.Nodes.Allocation()
	if err := r.examine(ctx, t, &job, doubtful); err != nil {
		return err
	}
	made, err := r.mend(ctx, t)
	t.PrintLines(strings.Join(made, "\n"))
	return err
}

// mend waits for as long as Slurm would for a node that may return. It words the replacements that it has made.
func (r *run) mend(ctx context.Context, t *step.Try) (said []string, err error) {
	for waited := time.Duration(0); ; waited += lookAgain {
		job, health := t.Nodes.Allocation()
		made, missing := r.lineup.mend(&job, r.evidence)
		for _, m := range made {
			said = append(said, fmt.Sprintf("%s replaces %s (%s)", m.spare, m.node, r.evidence.reasons[m.node]))
		}
		if len(missing) == 0 {
			return said, nil
		}
		lack := fmt.Sprintf("no spare can replace %s (%s)", hostlist.Compress(missing), r.evidence.reasons[missing[0]])
		awaited := slices.DeleteFunc(namesOf(job.Nodes), func(node string) bool {
			return r.evidence.standings[node] != absent || slices.Contains(health.Left, node)
		})
		if len(awaited) < len(missing) || waited >= t.Site.NodeTimeout {
			return said, fmt.Errorf("%s, and the step never runs smaller; give the job more nodes, and use --spare", lack)
		}
		if waited == 0 {
			t.Console.Print(fmt.Sprintf("%s; waiting up to %s for %s to return", lack, text.Clock(t.Site.NodeTimeout), hostlist.Compress(awaited)))
		}
		began := time.Now()
		if err := sleep(ctx, t, lookAgain); err != nil {
			return said, err
		}
		if err := r.examine(ctx, t, &job, awaited); err != nil {
			return said, err
		}
		waited += min(time.Since(began)-lookAgain, 5*lookAgain)
	}
}
