// Taking items as there is room for them, so that the rest stay free for other jobs.

package study

import (
	"context"
	"iter"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/farm/share"
)

// ahead is how much work a farm takes beyond what it can run at once. It keeps the cost of claims low for short items.
const ahead = 500 * time.Millisecond

const mostClaimed = 1 << 14 // in one change

// Verdict is what becomes of an item.
type Verdict int

// The verdicts.
const (
	Run Verdict = iota
	DoneBefore
	DoneElsewhere
	FailedElsewhere
)

// Work is a farm's list and its means.
type Work struct {
	Items    iter.Seq2[items.Item, error] // with IDs
	Total    int                          // of all shards; 0 for a pipe
	Capacity float64                      // how much the farm takes at once, as a share of its job
	Weigh    func(items.Item) float64     // the share of the job that an item takes
	// Take gets each item once, unless it is handed back. The status is that of a failure. It returns false to stop.
	Take func(item items.Item, verdict Verdict, status int) bool
}

// room is how much of the job the farm's claims take.
type room struct {
	weights    map[items.ID]float64
	taken      float64
	lowWater   float64 // below which it is worth claiming more
	meanLength float64 // in seconds; 0 until an item has ended
	returned   []items.Item
}

// reserve is the share of the job that is done in the time ahead.
func (r *room) reserve() float64 {
	if r.meanLength == 0 {
		return 0
	}
	return ahead.Seconds() / r.meanLength
}

// Vacate frees the room of an item that will not run here again. Its length is 0 if it has not run; others may then take it.
func (s *Study) Vacate(item items.Item, length time.Duration) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	r := &s.room
	r.taken -= r.weights[item.ID]
	delete(r.weights, item.ID)
	if length > 0 {
		r.meanLength += (length.Seconds() - r.meanLength) / 8
		r.meanLength = max(r.meanLength, length.Seconds()/2) // so that one long item ends the hoarding
	} else {
		delete(s.claims, item.ID)
	}
	if r.taken <= r.lowWater {
		notify(s.wake)
	}
}

// HandBack frees an item that has not started. It is taken again if it is still free when there is room.
func (s *Study) HandBack(item items.Item, waited time.Duration) {
	s.mutex.Lock()
	s.room.returned, s.room.meanLength = append(s.room.returned, item), max(s.room.meanLength, waited.Seconds())
	s.mutex.Unlock()
	s.Vacate(item, 0)
}

func notify(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// publish shows the farm's claims, and the rows that account for those that it has released.
func (s *Study) publish(self *share.Member) error {
	s.mutex.Lock()
	self.Size, self.Claims = s.size, make(share.Claims, 0, len(s.claims))
	for id, number := range s.claims {
		self.Claims = append(self.Claims, share.Claim{ID: uint64(id), Number: uint32(number)})
	}
	s.mutex.Unlock()
	return flush(s.file)
}

// flush lets other hosts read what has been written.
func flush(file *os.File) error {
	twin, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return file.Sync()
	}
	return unix.Close(twin) // NFS sends a file's data to the server at any close, and a local disk is spared a sync
}

// keepReleasing publishes while the farm claims nothing, since others may be waiting for its last items.
func (s *Study) keepReleasing() (stop func()) {
	ctx, cancel := context.WithCancel(s.membership.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for tick := time.Tick(s.config.Timing.Beat / 2); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-tick:
				s.release()
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (s *Study) release() {
	s.changing.Lock()
	defer s.changing.Unlock()
	_ = s.membership.Update(func(state *share.State, self *share.Member) error { // a failure shows at the next claim, or at the end
		s.mutex.Lock()
		s.shared = len(state.Members) > 1
		current := self.Size == s.size && len(self.Claims) == len(s.claims)
		s.mutex.Unlock()
		if current {
			return share.ErrUnchanged
		}
		return s.publish(self)
	})
}

// pass goes through the list once.
type pass struct {
	*Study
	Work
	list    <-chan items.Item // nil once it has ended
	listErr error             // set before the list is closed
	pending []items.Item      // read, and neither taken nor settled by another farm
	full    bool              // there was no room for the next free item
	stopped bool
}

// RunAll is Distribute for a farm that shares nothing.
func RunAll(_ context.Context, work Work) error {
	for item, err := range work.Items {
		if err != nil || !work.Take(item, Run, 0) {
			return err
		}
	}
	return nil
}

// Distribute gives a verdict on every item, and so waits for those that other farms run. If one of those dies, its items run here.
// It returns once all of the farm's own items have been vacated too.
func (s *Study) Distribute(ctx context.Context, work Work) error {
	if s.membership == nil {
		return RunAll(ctx, work)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	list := make(chan items.Item, 256)
	p := &pass{Study: s, Work: work, list: list}
	go p.read(ctx, list)
	for {
		if err := p.claim(ctx); err != nil || p.stopped {
			return s.config.fault(err)
		}
		if p.list == nil && p.isOver() {
			return p.listErr
		}
		p.wait(ctx)
	}
}

func (p *pass) read(ctx context.Context, list chan<- items.Item) {
	defer close(list)
	for item, err := range p.Items {
		if err != nil {
			p.listErr = err
			return
		}
		select {
		case list <- item:
		case <-ctx.Done():
			return
		}
	}
}

func (p *pass) isOver() bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return len(p.pending) == 0 && len(p.room.returned) == 0 && len(p.room.weights) == 0
}

// wait returns when there is room again, when a pipe gives an item, or when others may have ended some.
func (p *pass) wait(ctx context.Context) {
	var poll <-chan time.Time
	list := p.list
	if p.full {
		list = nil
	} else if len(p.pending) > 0 {
		poll = time.After(p.config.Timing.Beat / 4)
	}
	select {
	case item, more := <-list:
		p.receive(item, more)
	case <-p.wake:
	case <-poll:
	case <-ctx.Done():
		p.stopped = true
	}
}

func (p *pass) receive(item items.Item, more bool) {
	if more {
		p.pending = append(p.pending, item)
	} else {
		p.list = nil
	}
}

// readOne adds an item to those pending. It does not wait for a pipe.
func (p *pass) readOne() bool {
	if p.list == nil {
		return false
	}
	if p.Total > 0 {
		item, more := <-p.list
		p.receive(item, more)
		return more
	}
	select {
	case item, more := <-p.list:
		p.receive(item, more)
		return more
	case <-time.After(time.Millisecond):
		return false
	}
}

// claim takes as many free items as there is room for.
func (p *pass) claim(ctx context.Context) error {
	p.mutex.Lock()
	r := &p.room
	for _, item := range r.returned {
		if p.known.records[item.ID].number == 0 {
			p.known.numbers.remove(item.Number)
		}
	}
	p.pending, r.returned = slices.Insert(p.pending, 0, r.returned...), nil
	free, empty := p.Capacity+r.reserve()-r.taken, len(r.weights) == 0
	r.lowWater = p.Capacity + r.reserve()/2
	p.mutex.Unlock()
	if p.stopped || p.list == nil && len(p.pending) == 0 {
		return nil
	}
	chosen, err := p.commit(ctx, free, empty)
	for _, c := range chosen {
		p.stopped = p.stopped || !p.Take(c.Item, Run, 0)
	}
	if len(chosen) == mostClaimed {
		notify(p.wake)
	}
	return err
}

func (p *pass) commit(ctx context.Context, free float64, empty bool) (chosen []choice, err error) {
	p.changing.Lock()
	defer p.changing.Unlock()
	err = p.membership.Update(func(state *share.State, self *share.Member) error {
		if err := p.follow(state); err != nil {
			return err
		}
		chosen = p.choose(ctx, state, free, empty)
		if len(chosen) == 0 {
			return share.ErrUnchanged
		}
		return p.publishWith(chosen, state, self)
	})
	if err != nil {
		return nil, err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	r := &p.room
	for _, c := range chosen {
		p.claims[c.ID], r.weights[c.ID], r.taken = c.Number, c.weight, r.taken+c.weight
		p.known.numbers.add(c.Number)
	}
	p.pending = slices.DeleteFunc(p.pending, func(item items.Item) bool { return p.claims[item.ID] > 0 })
	return chosen, nil
}

type choice struct {
	items.Item
	weight float64
}

// choose drops the pending items that others have settled, and picks the first free ones that fit.
func (p *pass) choose(ctx context.Context, state *share.State, free float64, empty bool) (chosen []choice) {
	const rounding = 1e-9
	held := map[items.ID]bool{}
	for _, member := range state.Members {
		for _, claim := range member.Claims {
			held[items.ID(claim.ID)] = member.Name != p.membership.Name
		}
	}
	numbering := p.known.numbering(state, p.membership.Name, p.Total)
	p.pending, p.full = slices.DeleteFunc(p.pending, p.settle), false
	for at := 0; !p.stopped && ctx.Err() == nil; at++ {
		for at == len(p.pending) {
			if !p.readOne() {
				return chosen
			}
			if p.settle(p.pending[at]) {
				p.pending = p.pending[:at]
			}
		}
		item := p.pending[at]
		if held[item.ID] {
			continue
		}
		weight := p.Weigh(item)
		p.full = weight > free+rounding && (!empty || len(chosen) > 0) || len(chosen) == mostClaimed
		if p.full {
			break
		}
		item.Number, free = numbering.give(item), free-weight
		chosen = append(chosen, choice{item, weight})
	}
	return chosen
}

// settle passes on an item that is not to run here, and reports whether it was one.
func (p *pass) settle(item items.Item) bool {
	record, verdict := p.known.records[item.ID], DoneElsewhere
	status, failed := p.known.failures[item.ID]
	switch {
	case record.before:
		verdict = DoneBefore
	case record.done:
	case failed:
		verdict = FailedElsewhere
	default:
		return false
	}
	item.Number = int(record.number)
	p.stopped = p.stopped || !p.Take(item, verdict, status)
	return true
}

func (p *pass) publishWith(chosen []choice, state *share.State, self *share.Member) error {
	err := p.publish(self)
	taken := make(map[uint64]bool, len(state.Lost))
	for _, c := range chosen {
		self.Claims = append(self.Claims, share.Claim{ID: uint64(c.ID), Number: uint32(c.Number)})
		if len(state.Lost) > 0 {
			taken[uint64(c.ID)] = true
		}
	}
	state.Lost = slices.DeleteFunc(slices.Clone(state.Lost), func(c share.Claim) bool { return taken[c.ID] || p.known.records[items.ID(c.ID)].number > 0 })
	return err
}
