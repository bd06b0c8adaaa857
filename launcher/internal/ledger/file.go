package ledger

// This file opens the ledger, and frames every change to it.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger/internal/store"
	"glaunch/launcher/internal/ledger/internal/wakeup"
	"glaunch/launcher/internal/sys/statedir"
)

// guards is how many waiters, at the head of the queue, watch for the death of a holder.
// The second stands in when the first is stopped.
const guards = 2

// File is the ledger in a state folder. It goes on working when that folder is deleted.
type File struct {
	dir   statedir.Folder
	store *store.Store
	sweep Sweeper
	self  owner

	engineVersion func() uint64

	mutex      sync.Mutex
	booked     map[int]*listener // this File's running steps; nil until Listen
	announced  bool
	hasToken   bool
	unreleased []int // ended, but still in the file, which could not be changed
	detached   []int // waiters that were left in the queue
	sweeping   map[int]bool
	background sync.WaitGroup
}

// Open opens the ledger in a state folder. With no Sweeper, dead holders are left to other processes.
func Open(dir string, sweep Sweeper) (*File, error) { return open(dir, sweep, store.Create) }

func open(dir string, sweep Sweeper, openStore func(path string, version uint64) (*store.Store, error)) (*File, error) {
	f := &File{
		dir: statedir.Folder(dir), sweep: sweep, booked: map[int]*listener{}, sweeping: map[int]bool{},
		self: owner{Token: rand.N(store.Tokens), PID: os.Getpid()}, engineVersion: sync.OnceValue(engineVersion),
	}
	var err error
	if f.store, err = openStore(f.dir.Path(statedir.Ledger), version()); err != nil {
		return nil, f.fault(err)
	}
	return f, nil
}

// Close gives up the file as the process's death would. No call may be under way.
func (f *File) Close() error {
	for _, l := range f.booked {
		l.stop()
	}
	f.background.Wait()
	return f.store.Close()
}

// Peek tells what is booked in a state folder, and creates nothing.
func Peek(dir string) (engine.Usage, error) {
	if err := statedir.Check(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return engine.Usage{}, err
	}
	f, err := open(dir, nil, store.Open)
	if errors.Is(err, fs.ErrNotExist) {
		return engine.Usage{}, nil
	}
	if err != nil {
		return engine.Usage{}, err
	}
	defer func() { _ = f.Close() }()
	return f.Usage()
}

// Usage leaves out dead holders, which keep no step waiting for long.
func (f *File) Usage() (usage engine.Usage, err error) {
	err = f.transact(context.Background(), func(s *state) error {
		usage = engine.Usage{Held: s.downAsHeld(), NextNode: s.NextNode}
		for h := range s.holders() {
			switch {
			case f.isDead(h):
			case h.Overlap:
				usage.Shared = append(usage.Shared, h.Holdings...)
			default:
				usage.Held = append(usage.Held, h.Holdings...)
			}
		}
		return nil
	})
	return usage, err
}

// transact runs a function on the state, under the lock. Only commit makes a change last.
func (f *File) transact(ctx context.Context, work func(*state) error) (err error) {
	if err := f.store.Lock(ctx); err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return f.fault(err)
	}
	defer f.store.Unlock()
	if failure := f.store.Run(func(records *store.Transaction) {
		s := &state{records: records, engineVersion: f.engineVersion}
		s.get(store.Key{Table: summaryTable}, &s.summary)
		err = work(s)
	}); failure != nil {
		return f.fault(failure)
	}
	return err
}

// commit saves the state. Sleepers are notified before that, so no kill -9 can leave a change untold:
// whoever is woken waits for the lock, and at worst finds nothing new.
func (f *File) commit(s *state) error {
	for _, place := range s.moved {
		f.nudge(s, place+1, 1)
	}
	if s.nudgeGuards || len(s.moved) > 0 {
		f.nudge(s, 0, guards)
	}
	s.put(store.Key{Table: summaryTable}, &s.summary)
	return f.fault(s.records.Commit())
}

// nudge tells some waiters, from a place on, that they have someone else to watch.
func (f *File) nudge(s *state, place uint64, count int) {
	for w := range scan[entry](s, waiterTable, place) {
		if !w.Nudged && f.wakeups().Notify(w.Wakeup, wakeup.Soon) == nil {
			w.Nudged = true
			s.save(w)
		}
		if count--; count == 0 {
			return
		}
	}
}

// own changes what this File answers for, and holds its token for just as long as that is anything.
func (f *File) own(change func()) (err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	change()
	switch needed := len(f.booked) > 0 || f.announced; {
	case needed && !f.hasToken:
		err = f.store.TakeToken(f.self.Token)
		f.hasToken = err == nil
	case !needed && f.hasToken:
		err = f.store.DropToken(f.self.Token)
		f.hasToken = err != nil
	}
	return f.fault(err)
}

func (f *File) wakeups() wakeup.Folder { return wakeup.Folder(f.dir) }

// listenFor makes a step's FIFO, in a folder that may have to be made again.
// The attempt keeps it apart from that of a server which the step's launcher has given up on.
func (f *File) listenFor(purpose statedir.Name, e *entry) (*wakeup.Listener, error) {
	name := string(purpose) + strconv.Itoa(e.ID)
	if attempt := e.Owner.Ticket.Attempt; attempt > 0 {
		name += "." + strconv.Itoa(attempt)
	}
	if f.dir.Restore() != nil {
		name = ""
	}
	l, err := f.wakeups().Listen(name)
	return l, f.fault(err)
}

// fault words a failure of the file itself. The store's own refusals name their way out.
func (f *File) fault(err error) error {
	if err == nil {
		return nil
	}
	var errno unix.Errno
	switch path := f.dir.Path(statedir.Ledger); {
	case errors.Is(err, unix.EMFILE):
		return fmt.Errorf("cannot use the ledger %q: %w; raise ulimit -n", path, err)
	case errors.As(err, &errno):
		return fmt.Errorf("cannot use the ledger %q: %w; %s", path, err, statedir.Advice)
	default:
		return fmt.Errorf("cannot use the ledger %q: %w", path, err)
	}
}
