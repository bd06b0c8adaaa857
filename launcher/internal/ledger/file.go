package ledger

// This file opens the ledger, and frames every change to it.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger/internal/bell"
	"glaunch/launcher/internal/ledger/internal/codec"
	"glaunch/launcher/internal/ledger/internal/store"
	"glaunch/launcher/internal/statedir"
)

// guards is how many waiters, at the head of the queue, watch for the death of a holder.
// The second stands in when the first is stopped.
const guards = 2

// File is the ledger in a state folder.
type File struct {
	dir   string
	store *store.Store
	sweep Sweeper

	mutex      sync.Mutex
	booked     map[int]*ownStep
	sweeping   map[int]bool
	background sync.WaitGroup
}

// Open opens the ledger in a state folder. With no Sweeper, dead holders are left to other processes.
func Open(dir string, sweep Sweeper) (*File, error) {
	f := &File{dir: dir, sweep: sweep, booked: map[int]*ownStep{}, sweeping: map[int]bool{}}
	var err error
	if f.store, err = store.Create(f.path()); err != nil {
		return nil, f.fault(err)
	}
	return f, nil
}

// Close gives up the file as the process's death would. No call may be under way.
func (f *File) Close() error {
	for _, step := range f.booked {
		step.stopListening()
	}
	f.background.Wait()
	return f.store.Close()
}

// Peek tells what is booked in a state folder, and creates nothing.
func Peek(dir string) (engine.Usage, error) {
	f := &File{dir: dir}
	err := statedir.Check(dir)
	if err == nil {
		f.store, err = store.Inspect(f.path())
		err = f.fault(err)
	}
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
		s.holders = slices.DeleteFunc(s.holders, func(h holder) bool { return !f.alive(&h) })
		usage = s.usage()
		return nil
	})
	return usage, err
}

// transact runs a function on the state, under the lock. Only commit makes a change last.
func (f *File) transact(ctx context.Context, work func(*state) error) error {
	if err := f.store.Lock(ctx); err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return f.fault(err)
	}
	defer f.store.Unlock()
	block, err := f.store.Load()
	if err != nil {
		return f.fault(err)
	}
	s, err := decodeState(block)
	if err != nil {
		return f.fault(err)
	}
	return work(s)
}

// commit saves the state. Bells ring before that, so no kill -9 can leave a change untold:
// whoever is woken waits for the lock, and at worst finds nothing new.
func (f *File) commit(s *state) error {
	f.nudgeFollowers(s)
	s.tidy()
	buffer := make([]byte, 0, 512+8*len(s.waiters)+128*len(s.holders))
	return f.fault(f.store.Save(codec.Append(buffer, s, describeState)))
}

// nudgeFollowers tells the waiters that have someone else to watch now that others leave the queue.
func (f *File) nudgeFollowers(s *state) {
	anyGone, position := false, 0
	for index := 0; index < len(s.waiters); index++ {
		if s.waiters[index].gone {
			anyGone = true
			continue
		}
		if anyGone && (position < guards || s.waiters[index-1].gone) {
			f.nudge(s.waiters.first(index))
		}
		position += s.waiters[index].count
	}
}

func (f *File) nudgeGuards(s *state) {
	for index := 0; index < min(guards, len(s.waiters)); index++ {
		f.nudge(s.waiters.first(index))
	}
}

func (f *File) nudge(w *waiter) {
	if !w.nudged {
		w.nudged = bell.Ring(f.waitBell(w.id), bell.Soon) == nil
	}
}

// alive reports whether a holder's launcher is. That one takes its token before it gives up its bell.
func (f *File) alive(h *holder) bool {
	return !h.collected() && bell.Manned(f.waitBell(h.id)) || f.store.TokenHeld(h.id)
}

func (f *File) path() string             { return f.dir + "/ledger" }
func (f *File) notesPath() string        { return f.dir + "/waiting" }
func (f *File) historyPath() string      { return f.dir + "/history" }
func (f *File) waitBell(id int) string   { return f.dir + "/wait-" + strconv.Itoa(id) }
func (f *File) signalBell(id int) string { return f.dir + "/signal-" + strconv.Itoa(id) }

// fault words a failure of the file itself. The store's own refusals name their way out.
func (f *File) fault(err error) error {
	var errno unix.Errno
	switch {
	case err == nil:
		return nil
	case errors.Is(err, unix.EMFILE):
		return fmt.Errorf("cannot use the ledger %q: %w; raise ulimit -n", f.path(), err)
	case errors.As(err, &errno):
		return fmt.Errorf("cannot use the ledger %q: %w; %s", f.path(), err, statedir.Advice)
	}
	return fmt.Errorf("cannot use the ledger %q: %w", f.path(), err)
}
