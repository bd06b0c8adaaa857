// Joining, changing the state, and leaving.

package share

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// ErrExpelled means that others may have taken over this member's items.
var ErrExpelled = errors.New("this farm was out of touch with the jobs that share it for so long that they may have taken over its items")

// ErrUnchanged is returned by a change that has nothing to store.
var ErrUnchanged = errors.New("unchanged")

// Membership is a process's part in the agreement.
type Membership struct {
	Name  string
	First bool // there was no other member. Others wait to join until this one is Ready.

	dir     string
	timing  Timing
	process Process
	expel   context.CancelCauseFunc
	active  context.Context
	workers sync.WaitGroup

	hasDistantPeers atomic.Bool
	missedBeats     atomic.Int32

	mutex    sync.Mutex
	versions versions
	watched  map[string]*pulse
}

// Join waits until it is known whether any member is alive, and then becomes one.
// Until it is closed, it gives signs of life and removes the members that have stopped giving theirs.
func Join(ctx context.Context, dir string, timing Timing, waiting func()) (*Membership, error) {
	s := newMembership(dir, timing)
	return s, s.join(ctx, waiting)
}

func newMembership(dir string, timing Timing) *Membership {
	return &Membership{Name: rand.Text()[:12], dir: dir, timing: timing, process: ownProcess(), versions: newVersions(dir), watched: map[string]*pulse{}}
}

func (s *Membership) join(ctx context.Context, waiting func()) error {
	if err := os.MkdirAll(s.versions.dir, 0o777); err != nil {
		return err
	}
	for started := time.Now(); s.versions.state.Member(s.Name) == nil; {
		if err := s.tryToJoin(); errors.Is(err, ErrUnchanged) {
			time.Sleep(s.timing.Beat / 20)
		} else if err != nil {
			return err
		}
		if time.Since(started) > 3*s.timing.Beat {
			waiting()
		}
		if ctx.Err() != nil && s.versions.state.Member(s.Name) == nil {
			return ctx.Err()
		}
	}
	s.active, s.expel = context.WithCancelCause(context.Background())
	s.workers.Go(s.beat)
	s.workers.Go(s.fence)
	s.workers.Go(s.watch)
	return nil
}

func (s *Membership) tryToJoin() error {
	if err := s.versions.load(); err != nil {
		return err
	}
	state := s.versions.state.clone()
	alive := s.removeDead(state)
	switch {
	case len(state.Members) == 0:
		s.First, state.Keeper = true, s.Name
		state.Members = []Member{{Name: s.Name, Process: s.process}}
	case alive && state.Members[0].Ready:
		s.First = false
		state.Members = append(state.Members, Member{Name: s.Name, Process: s.process, Ready: true})
	case len(state.Members) == len(s.versions.state.Members):
		return ErrUnchanged
	}
	return s.versions.propose(s.Name, state)
}

// Update makes a change to the latest state. If another member's comes between, change is called again.
// It must replace claims, not alter them. A change that removes this member ends its membership.
func (s *Membership) Update(change func(state *State, self *Member) error) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err := s.versions.load(); err != nil {
		return err
	}
	for {
		state := s.versions.state.clone()
		self := state.Member(s.Name)
		if self == nil {
			s.expel(ErrExpelled)
			return ErrExpelled
		}
		self.Stamp++
		stamp := self.Stamp
		if err := change(state, self); errors.Is(err, ErrUnchanged) {
			return nil
		} else if err != nil {
			return err
		}
		if err := s.versions.propose(s.Name, state); err != nil {
			return err
		}
		now := s.versions.state.Member(s.Name)
		if now != nil && now.Stamp == stamp || now == nil && state.Member(s.Name) == nil {
			return nil
		}
	}
}

// Context ends when the membership is closed, or with ErrExpelled as its cause. The member must then end its items.
func (s *Membership) Context() context.Context { return s.active }

// Close stops the signs of life. It comes after the change that removes the member.
func (s *Membership) Close() {
	s.expel(nil)
	s.workers.Wait()
	_ = os.Remove(s.beatFile(s.Name)) // nobody reads it any more
}

// IsGone reports whether a file has been deleted. It allows for NFS, where a file that another host has deleted is stale and not missing.
func IsGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESTALE) }
