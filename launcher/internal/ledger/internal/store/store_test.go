package store

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t rapid.TB, path string) *Store {
	s, err := Create(path)
	must(t, err)
	return s
}

func pair(t *testing.T) (path string, first, second *Store) {
	path = filepath.Join(t.TempDir(), "ledger")
	first, second = create(t, path), create(t, path)
	t.Cleanup(func() { must(t, errors.Join(first.Close(), second.Close())) })
	return path, first, second
}

func expect(t rapid.TB, s *Store, want []byte) {
	t.Helper()
	if got, err := s.Load(); err != nil || got != string(want) {
		t.Fatalf("loaded %d bytes and %v, want the %d that were saved", len(got), err, len(want))
	}
}

// The first page is a save's last write, so putting the old one back is a death just before it.
func TestTheOldBlockSurvivesUntilTheHeaderIsWritten(t *testing.T) {
	path, writer, reader := pair(t)
	must(t, writer.TakeToken(0))
	rapid.Check(t, func(t *rapid.T) {
		must(t, os.Truncate(path, 0))
		var saved []byte
		for round, size := range rapid.SliceOf(rapid.SampledFrom([]int{1, 4064, 4065, 4096, 9000, 30000})).Draw(t, "sizes") {
			expect(t, writer, saved)
			before, _ := os.ReadFile(path)
			block := bytes.Repeat([]byte{byte(round)}, size)
			must(t, writer.Save(block))
			if round > 0 && rapid.Bool().Draw(t, "dies") {
				must(t, writer.write(before[:min(len(before), pageSize)], 0))
			} else {
				saved = block
			}
			expect(t, reader, saved)
		}
		if info, _ := os.Stat(path); info.Size() > 4*30000 {
			t.Fatalf("the file grew to %d bytes", info.Size())
		}
	})
}

func TestAnUnreadableFileIsRefusedOnlyWhileInUse(t *testing.T) {
	for want, position := range map[string]int{"another version": len(magic), "damaged": headerSize} {
		_, user, newcomer := pair(t)
		must(t, errors.Join(user.Save([]byte("block")), user.TakeToken(7), user.write([]byte{99}, position)))
		if _, err := newcomer.Load(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		must(t, user.DropToken(7))
		expect(t, newcomer, nil)
	}
}

func TestARemovedFileIsRefused(t *testing.T) {
	path, s, _ := pair(t)
	must(t, os.Remove(path))
	if _, err := s.Load(); err == nil {
		t.Fatal("went on with a file that nobody else can lock")
	}
}

func TestTheWaitForTheLockCanBeGivenUp(t *testing.T) {
	_, holder, other := pair(t)
	must(t, holder.Lock(t.Context()))
	for _, s := range []*Store{holder, other} {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		if err := s.Lock(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v while the lock was held", err)
		}
		cancel()
	}
	holder.Unlock()
	for _, s := range []*Store{other, holder} {
		must(t, s.Lock(t.Context()))
		s.Unlock()
	}
}

func TestATokenLastsAsLongAsItsOwner(t *testing.T) {
	path, observer, _ := pair(t)
	owner := create(t, path)
	must(t, owner.TakeToken(3))
	if !owner.TokenHeld(3) || !observer.TokenHeld(3) || observer.TokenHeld(4) {
		t.Error("token 3 alone should be held")
	}
	must(t, owner.Close())
	if observer.TokenHeld(3) {
		t.Error("the token outlived its owner")
	}
}
