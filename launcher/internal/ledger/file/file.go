// Package file keeps the ledger in a locked file of the state folder, which any number of processes share.
// It stores the queue's records, wakes the waiters, and finds out which launchers live.
package file

import (
	"cmp"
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
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/file/store"
	"glaunch/launcher/internal/ledger/file/wakeup"
	"glaunch/launcher/internal/ledger/queue"
	"glaunch/launcher/internal/sys/statedir"
)

// Ledger implements ledger.Ledger, Inspector and Lessor. It goes on working when the state folder is deleted.
type Ledger struct {
	store      *store.Store
	wakeups    wakeup.Folder
	dir        statedir.Folder
	cleanUp    ledger.CleanUp
	token, pid int

	mutex      sync.Mutex
	booked     map[int]*listener // our running steps; nil until Listen
	announced  bool
	hasToken   bool
	unreleased []int // ended, but still in the file, which could not be changed
	detached   []int // waiters that were left in the queue

	cleaning   sync.Map // the ids of the orphans whose processes are being ended
	background sync.WaitGroup
}

// Open opens the ledger in a state folder. With no CleanUp, dead holders are left to other processes.
func Open(dir string, cleanUp ledger.CleanUp) (*Ledger, error) {
	return open(dir, cleanUp, store.Create)
}

func open(dir string, cleanUp ledger.CleanUp, openStore func(path string, version uint64) (*store.Store, error)) (*Ledger, error) {
	f := &Ledger{dir: statedir.Folder(dir), cleanUp: cleanUp, token: rand.N(store.Tokens), pid: os.Getpid(), booked: map[int]*listener{}}
	refusal := statedir.Check(dir)
	if errors.Is(refusal, fs.ErrNotExist) {
		refusal = nil
	} else if refusal != nil { // as when a cleaner has deleted the folder, and another user has taken its name
		openStore = store.OpenDeleted
	}
	opened, err := openStore(f.dir.Path(statedir.Ledger), queue.Version())
	if err != nil {
		return nil, cmp.Or(refusal, f.fault(err))
	}
	f.store, f.wakeups = opened, wakeup.Folder(dir)
	return f, nil
}

// Close gives up the file as the process's death would. No call may be under way.
func (f *Ledger) Close() error {
	for _, l := range f.booked {
		l.stop()
	}
	f.background.Wait()
	return f.store.Close()
}

// Peek tells what is booked in a state folder, and creates nothing.
func Peek(dir string) (engine.Usage, error) {
	f, err := open(dir, nil, store.Open)
	if errors.Is(err, fs.ErrNotExist) {
		return engine.Usage{}, nil
	}
	if err != nil {
		return engine.Usage{}, err
	}
	defer f.Close()
	return f.Usage()
}

// transact runs work under the lock, twice if the file had to be emptied. Only commit makes a change last.
func (f *Ledger) transact(ctx context.Context, work func(q *queue.Queue, commit func() error) error) error {
	err := f.store.Lock(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), f.fault(err))
	}
	defer f.store.Unlock()
	unreadable := f.store.Run(func(records *store.Transaction) {
		q := queue.Load(records, f.launchers())
		err = work(q, func() error {
			q.Save()
			return f.fault(records.Commit())
		})
	})
	return cmp.Or(f.fault(unreadable), err)
}

// update commits a change, unless it fails.
func (f *Ledger) update(change func(*queue.Queue) error) error {
	return f.transact(context.Background(), func(q *queue.Queue, commit func() error) error {
		if err := change(q); err != nil {
			return err
		}
		return commit()
	})
}

// query reads the ledger, and commits nothing.
func query[T any](f *Ledger, read func(*queue.Queue) T) (result T, err error) {
	err = f.transact(context.Background(), func(q *queue.Queue, _ func() error) error {
		result = read(q)
		return nil
	})
	return result, err
}

// launchers implements queue.Launchers.
type launchers struct {
	wakeup.Folder
	ledger *Ledger
}

func (f *Ledger) launchers() launchers { return launchers{f.wakeups, f} }

func (l launchers) TokenHeld(token int) bool { return l.ledger.store.TokenHeld(token) }

func (l launchers) Notify(address queue.Address, urgency queue.Urgency) error {
	return l.ledger.fault(l.Folder.Notify(address, urgency))
}

func (f *Ledger) owner(ticket ledger.Ticket) queue.Owner {
	return queue.Owner{Token: f.token, PID: f.pid, Ticket: ticket}
}

// own changes what this Ledger answers for, and holds its token for just as long as that is anything.
func (f *Ledger) own(change func()) (err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	change()
	switch needed := len(f.booked) > 0 || f.announced; {
	case needed && !f.hasToken:
		err = f.store.TakeToken(f.token)
		f.hasToken = err == nil
	case !needed && f.hasToken:
		err = f.store.DropToken(f.token)
		f.hasToken = err != nil
	}
	return f.fault(err)
}

func (f *Ledger) owns(stepID int) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	_, found := f.booked[stepID]
	return found
}

func (f *Ledger) adopt(stepID int) error {
	return f.own(func() {
		if f.booked[stepID] == nil { // a step that is booked again keeps its listener
			f.booked[stepID] = nil
		}
	})
}

func (f *Ledger) disown(stepID int) error {
	return f.own(func() {
		f.booked[stepID].stop()
		delete(f.booked, stepID)
	})
}

// makeFIFO may have to make the folder again too. The attempt keeps the name apart from
// that of a process which served the same remote launcher on an earlier link.
func (f *Ledger) makeFIFO(purpose statedir.Name, stepID, attempt int) (*wakeup.Listener, error) {
	name := string(purpose) + strconv.Itoa(stepID)
	if attempt > 0 {
		name += "." + strconv.Itoa(attempt)
	}
	if err := f.dir.Restore(); err != nil {
		name = ""
	}
	l, err := f.wakeups.Listen(name)
	return l, f.fault(err)
}

// fault words a failure of the file itself. The store's own refusals name their way out.
func (f *Ledger) fault(err error) error {
	if err == nil {
		return nil
	}
	advice := ""
	if errno, isErrno := errors.AsType[unix.Errno](err); errno == unix.EMFILE {
		advice = "; raise ulimit -n"
	} else if isErrno {
		advice = "; " + statedir.Advice
	}
	return fmt.Errorf("cannot use the ledger %q: %w%s", f.dir.Path(statedir.Ledger), err, advice)
}
