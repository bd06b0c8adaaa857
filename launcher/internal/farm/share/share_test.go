package share

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const patience = 8

// join makes a member that seems to be on a host of its own.
func join(t *testing.T, dir string) *Membership {
	s := newMembership(dir, Timing{time.Second, patience})
	s.process = Process{}
	if err := s.join(t.Context(), func() {}); err != nil {
		t.Error(err)
	}
	update(t, s, func(_ *State, self *Member) { self.Ready = true })
	return s
}

func update(t *testing.T, s *Membership, change func(*State, *Member)) {
	if err := s.Update(func(state *State, self *Member) error { change(state, self); return nil }); err != nil {
		t.Error(err)
	}
}

func TestNoChangeIsLostOrMadeTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const members, changes = 6, 50
		dir, firsts := t.TempDir(), atomic.Int32{}
		var all sync.WaitGroup
		for range members {
			all.Go(func() {
				s := join(t, dir)
				t.Cleanup(s.Close)
				if s.First {
					firsts.Add(1)
				}
				time.Sleep(time.Until(time.Now().Truncate(time.Minute).Add(time.Minute)))
				for range changes {
					update(t, s, func(state *State, _ *Member) { state.Lost = append(slices.Clone(state.Lost), Claim{}) })
				}
			})
		}
		all.Wait()
		v := newVersions(dir)
		if err := v.load(); err != nil || len(v.state.Lost) != members*changes || len(v.state.Members) != members || firsts.Load() != 1 {
			t.Errorf("%d changes by %d members, %d of them first: %v", len(v.state.Lost), len(v.state.Members), firsts.Load(), err)
		}
	})
}

// The number that a slow member links has been used and deleted meanwhile, so its link succeeds.
func TestASlowMemberDoesNotForkTheState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, calls := t.TempDir(), 0
		slow := join(t, dir)
		quick := join(t, dir)
		defer slow.Close()
		defer quick.Close()
		update(t, slow, func(_ *State, self *Member) {
			self.Size = 7
			for calls++; calls < 3*keptVersions; calls++ {
				update(t, quick, func(_ *State, self *Member) { self.Size++ })
			}
		})
		update(t, quick, func(state *State, self *Member) {
			if state.Member(slow.Name).Size != 7 || self.Size != 3*keptVersions-1 {
				t.Errorf("the state is %+v", state)
			}
		})
	})
}

func TestOnlyASilentMemberLosesItsClaims(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		doomed := join(t, dir)
		update(t, doomed, func(_ *State, self *Member) { self.Claims = Claims{{1 << 63, 5}} })
		other := join(t, dir)
		defer other.Close()
		lostAfter := func(wait time.Duration) (lost Claims) {
			time.Sleep(wait)
			update(t, other, func(state *State, _ *Member) { lost = state.Lost })
			return lost
		}
		if lost := lostAfter(10 * patience * time.Second); lost != nil || other.First {
			t.Fatal("a live member was taken for dead")
		}
		doomed.Close()
		if living, err := Living(dir, other.timing); err != nil || len(living) != 1 || living[0].Name != other.Name {
			t.Errorf("the living are %v, %v", living, err)
		}
		if early, late := lostAfter(patience*time.Second/2), lostAfter(patience*time.Second); early != nil || !slices.Equal(late, Claims{{1 << 63, 5}}) {
			t.Errorf("lost are first %v, and then %v", early, late)
		}
		if err := doomed.Update(func(*State, *Member) error { return nil }); !errors.Is(err, ErrExpelled) {
			t.Errorf("the dead member's change gives %v", err)
		}
	})
}

func TestAMemberThatCannotShowLifeGivesUpBeforeItIsExpelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		cutOff := join(t, dir)
		other := join(t, dir)
		defer cutOff.Close()
		defer other.Close()
		time.Sleep(2500 * time.Millisecond)
		if err := errors.Join(os.Remove(cutOff.beatFile(cutOff.Name)), os.Symlink("missing/file", cutOff.beatFile(cutOff.Name))); err != nil {
			t.Fatal(err)
		}
		<-cutOff.Context().Done()
		update(t, other, func(state *State, _ *Member) {
			if state.Member(cutOff.Name) == nil || !errors.Is(context.Cause(cutOff.Context()), ErrExpelled) {
				t.Errorf("it gave up with %v, in the state %+v", context.Cause(cutOff.Context()), state)
			}
		})
	})
}

func TestAfterDeadMembersOrATornStateTheNextIsFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		join(t, dir).Close()
		second := join(t, dir)
		second.Close()
		if err := os.Truncate(second.versions.path(second.versions.number), 9); err != nil {
			t.Fatal(err)
		}
		third := join(t, dir)
		defer third.Close()
		if !second.First || !third.First {
			t.Errorf("the second is first: %v; the third: %v", second.First, third.First)
		}
	})
}
