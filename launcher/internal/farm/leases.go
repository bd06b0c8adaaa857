// Leasing cores in blocks, for a farm that is too wide or too fast to book each item by itself.
// A block is one booking on one node, cut into slots. A worker on that node runs the items in them.

package farm

import (
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

const (
	// A farm leases if it is wider than wideFarm, or once enoughSeen items have ended after less than shortItem on average.
	wideFarm   = 1024
	shortItem  = 50 * time.Millisecond
	enoughSeen = 32

	queueFor     = 50 * time.Millisecond // a worker's queue holds items for so long
	longestQueue = 16                    // for each slot
	lookDown     = 64                    // retries that a block passes over for an item that suits it
)

// Leasing is what a farm needs to lease.
type Leasing struct {
	Ledger ledger.Ledger
	Lessor ledger.Lessor
	// Dial returns a link to Serve on a node.
	Dial func(node string) (*wire.Link, error)
	// Sweep ends what a lost worker has left on a node.
	Sweep func(key process.StepKey, nodes []string) error
}

// leases is under the farm's lock.
type leases struct {
	active, refused bool
	variant         *variant // of the first leased item
	blocks          map[*block]bool
	open            []*block // those that may have room for an item
	slots, attempts int
	spareIDs        int // in stepIDs
	stepIDs         []idRange
	records         []history.Record // not in the history yet
	assigned        bool             // an item, since the last round
	mostOn          map[string]int   // items at once, for the nodes that have run out of processes or descriptors

	seen       int
	meanLength time.Duration

	needIDs                 chan struct{}
	stopRounds, stopHistory func()
	ended                   sync.WaitGroup
}

type idRange struct{ next, end int }

func (l *leases) noteLength(took time.Duration) {
	l.seen++
	l.meanLength += (took - l.meanLength) / time.Duration(min(l.seen, enoughSeen))
}

// startLeasing does so once that pays. Until then each item is a step that glaunchctl can list and cancel.
func (f *farm) startLeasing() (started bool) {
	l := &f.leases
	if f.Leasing == nil || l.refused || f.backlog.items == 0 {
		return false
	}
	first := f.backlog.shapes[0].waiting[0]
	if l.variant == nil {
		l.variant, l.refused = first.variant, !first.canLease()
	}
	fast := l.seen >= enoughSeen && l.meanLength < shortItem && f.pending() > 2*enoughSeen
	if l.refused || !fast && !f.isWide(first.shape) {
		return false
	}
	l.active, l.blocks, l.mostOn, l.needIDs = true, map[*block]bool{}, map[string]int{}, make(chan struct{}, 1)
	f.jobRecord.Job = f.Allocation.Name
	f.jobRecord.JobCPUs, f.jobRecord.JobGPUs, _ = ledger.Totals(ledger.Free(&f.Allocation, nil))
	l.stopRounds, l.stopHistory = inBackground(newRounds(f).run), inBackground(f.remember)
	return true
}

// isWide tells whether there are both the items and the room for more than ordinary steps should take.
func (f *farm) isWide(s *shape) bool {
	most := wideFarm
	if !f.Local {
		most = min(most, int(1/s.share)) // a block takes one descriptor for all its items
	}
	if f.pending()+len(f.steps) <= most {
		return false
	}
	if s.inJob == 0 {
		packer := newPacker(s)
		for index := range f.Allocation.Nodes {
			s.inJob += len(packer.pack(oneNode(f.Allocation, index), nil))
		}
		f.leases.refused = s.inJob == 0
	}
	return s.inJob > most
}

// dispatchLeased fills the open blocks, with one message for each.
func (f *farm) dispatchLeased() {
	l := &f.leases
	for at := 0; at < len(l.open) && f.backlog.items > 0; {
		b := l.open[at]
		if f.fill(b); 2*l.spareIDs < f.stepIDsWanted() {
			nudge(l.needIDs)
		}
		if l.spareIDs == 0 {
			return
		}
		if b.listed = f.roomIn(b) > 0; b.listed {
			at++
		} else {
			l.open[at] = l.open[0]
			l.open = l.open[1:]
		}
	}
}

func (f *farm) fill(b *block) {
	l := &f.leases
	var batch orders
	for room, at := f.roomIn(b), 0; room > 0 && at < min(f.backlog.items, lookDown) && l.spareIDs > 0; {
		s := f.backlog.shapes[0]
		if f.dropLate(s, at) {
			continue
		}
		if !f.suits(s.waiting[at], b.node) {
			at++
			continue
		}
		batch.Items = append(batch.Items, f.assign(f.backlog.take(s, at), b))
		room--
	}
	if len(batch.Items) > 0 {
		b.link.Send(&batch)
	}
}

func (f *farm) assign(t *task, b *block) assignment {
	l := &f.leases
	a := &attempt{task: t, try: t.tries + 1, start: time.Now(), block: b}
	a.enter(b.node)
	ids := &l.stepIDs[0]
	if a.StepID, ids.next = ids.next, ids.next+1; ids.next == ids.end {
		l.stepIDs = l.stepIDs[1:]
	}
	b.attempts[a.StepID] = a
	b.items, l.spareIDs = b.items+1, l.spareIDs-1
	l.attempts, l.assigned, f.running = l.attempts+1, true, f.running+1
	given := assignment{Item: t.Item, Try: a.try, StepID: a.StepID}
	if t.variant != l.variant {
		given.Request = &t.request
	}
	return given
}

// roomIn counts the items that a block can take. Short ones queue on the node, so that no slot waits for a round trip.
func (f *farm) roomIn(b *block) int {
	l := &f.leases
	if b.link == nil || b.recalled || b.node.closed() {
		return 0
	}
	if most, narrowed := l.mostOn[b.node.name]; narrowed {
		return min(b.slots-b.items, most-b.node.running)
	}
	queue := 0
	if l.seen >= enoughSeen && !b.stuck && (f.options.Halt.Count == 0 || f.tally.failed == 0) {
		queue = min(int(queueFor/max(l.meanLength, 1)), longestQueue, f.backlog.items/max(l.slots, 1)/2)
	}
	return b.slots*(1+queue) - b.items
}

// suits keeps a retry off the nodes where it has failed, and those where everything fails, while there are others.
func (f *farm) suits(t *task, n *node) bool {
	nodes := len(f.Allocation.Nodes)
	switch {
	case len(t.failedOn) == 0 || nodes == 1:
		return true
	case slices.Contains(t.failedOn, n):
		return len(t.failedOn) == nodes && n != t.failedOn[nodes-1]
	}
	return len(n.failed) < proofsOfSickness || len(f.health.doubtful)+len(t.failedOn) >= nodes
}

// bookStranded runs as ordinary steps the retries that none of the blocks suits.
func (f *farm) bookStranded() {
	for at := 0; at < min(f.backlog.items, lookDown); {
		s := f.backlog.shapes[0]
		if f.dropLate(s, at) {
			continue
		}
		if len(s.waiting[at].failedOn) > 0 && !f.hasBlockFor(s.waiting[at]) && f.unbooked < lookDown && f.affords(s) {
			f.startStep(f.backlog.take(s, at), nil)
		} else {
			at++
		}
	}
}

func (f *farm) hasBlockFor(t *task) bool {
	for b := range f.leases.blocks {
		if !b.node.closed() && f.suits(t, b.node) {
			return true
		}
	}
	return false
}

// vacate frees an ended attempt's place in its block.
func (l *leases) vacate(a *attempt) {
	l.attempts--
	a.block.items--
	l.reopen(a.block)
}

func (l *leases) reopen(b *block) {
	if !b.listed {
		b.listed, l.open = true, append(l.open, b)
	}
}

// narrow makes do with fewer items on a node on which one could not start, and reports false if it ran alone.
func (l *leases) narrow(b *block) (width int, ok bool) {
	most, narrowed := l.mostOn[b.node.name]
	width = max(min(b.node.running, b.slots)*3/4, 1)
	if narrowed {
		width = min(width, most)
	}
	l.mostOn[b.node.name] = width
	return width, !narrowed || b.node.running > 1
}

func (l *leases) send(given orders) {
	for b := range l.blocks {
		if b.link != nil {
			b.link.Send(&given)
		}
	}
}

func (l *leases) signal(number syscall.Signal) { l.send(orders{Signal: number}) }

// recallAll has the workers hand back their queues. The rounds then return the slots as they fall idle.
func (l *leases) recallAll() { l.send(orders{Stop: true}) }

// finishLeases returns all blocks. No item may be running.
func (f *farm) finishLeases() {
	l := &f.leases
	if !locked(f, func() bool { return l.active }) {
		return
	}
	l.stopRounds()
	f.mutex.Lock()
	for b := range l.blocks {
		b.close()
	}
	f.mutex.Unlock()
	l.ended.Wait()
	l.stopHistory()
}

// remember adds the leased items to the job's history, where they stand as steps, until stopping is closed.
func (f *farm) remember(stopping <-chan struct{}) {
	const recordsAtOnce = 256
	var records []history.Record
	warn := true
	for more := true; more; {
		more = pause(roundPause, stopping)
		f.mutex.Lock()
		records, f.leases.records = f.leases.records, records[:0]
		f.mutex.Unlock()
		for some := range slices.Chunk(records, recordsAtOnce) {
			if err := f.Leasing.Lessor.Remember(some, f.Setting.Caller.Getenv(history.Variable)); err != nil && warn {
				warn = false
				f.Console.Warning(fmt.Sprintf("items are missing from the job's history: %v", err))
			}
		}
	}
}

func oneNode(allocation engine.Allocation, index int) engine.Allocation {
	allocation.Nodes = allocation.Nodes[index : index+1 : index+1]
	return allocation
}
