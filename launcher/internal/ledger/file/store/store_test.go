package store

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t rapid.TB, path string) *Store {
	s, err := Create(path, 1)
	must(t, err)
	return s
}

func pair(t *testing.T) (path string, first, second *Store) {
	path = filepath.Join(t.TempDir(), "ledger")
	first, second = create(t, path), create(t, path)
	t.Cleanup(func() { must(t, errors.Join(first.Close(), second.Close())) })
	return path, first, second
}

func put(t rapid.TB, s *Store, key Key, value []byte) {
	must(t, s.Run(func(records *Transaction) {
		records.Put(key, value)
		must(t, records.Commit())
	}))
}

func expect(t rapid.TB, s *Store, want map[Key]string) {
	t.Helper()
	must(t, s.Run(func(records *Transaction) {
		var keys []Key
		for table := range uint8(2) {
			for record, more := records.First(Key{Table: table}); more; record, more = records.First(Key{Table: table, Group: record.Group, ID: record.ID + 1}) {
				before, found := records.Before(record.Key)
				if first := len(keys) == 0 || keys[len(keys)-1].Table != table; found == first || found && before.Key != keys[len(keys)-1] {
					t.Fatalf("%v is said to follow %v", record.Key, before.Key)
				}
				if value := record.Value; string(value) != want[record.Key] {
					t.Fatalf("%v has %d bytes, not the %d that were put", record.Key, len(value), len(want[record.Key]))
				}
				keys = append(keys, record.Key)
			}
		}
		if wanted := slices.SortedFunc(maps.Keys(want), Key.Compare); !slices.Equal(keys, wanted) {
			t.Fatalf("got %v, want %v", keys, wanted)
		}
	}))
}

func changeAtRandom(t *rapid.T, records *Transaction, model map[Key]string) {
	key := Key{Table: rapid.Uint8Range(0, 1).Draw(t, "table"), Group: rapid.Uint64Range(0, 1).Draw(t, "group"), ID: rapid.Uint64Range(0, 300).Draw(t, "id")}
	size := rapid.SampledFrom([]int{-1, -1, 0, 1, 300, 2100, 4040, 9000}).Draw(t, "size")
	for range rapid.SampledFrom([]int{1, 1, 5, 250}).Draw(t, "count") {
		key.ID++
		if size < 0 {
			records.Delete(key)
			delete(model, key)
		} else {
			model[key] = strings.Repeat(string(rune('a'+len(model)%26)), size)
			records.Put(key, []byte(model[key]))
		}
	}
}

// The first page is a commit's last write, so putting the old one back is a death just before it.
func TestRecordsActLikeAMapAndTheOldSurviveUntilTheHeaderIsWritten(t *testing.T) {
	_, writer, reader := pair(t)
	must(t, writer.TakeToken(0))
	rapid.Check(t, func(t *rapid.T) {
		must(t, writer.clear())
		saved := map[Key]string{}
		for range rapid.IntRange(1, 8).Draw(t, "rounds") {
			firstPage, changed := make([]byte, pageSize), maps.Clone(saved)
			_, err := unix.Pread(writer.fd, firstPage, 0)
			must(t, errors.Join(err, writer.Run(func(records *Transaction) {
				for range rapid.IntRange(1, 3).Draw(t, "changes") {
					changeAtRandom(t, records, changed)
				}
				must(t, records.Commit())
			})))
			if rapid.Bool().Draw(t, "dies") {
				must(t, writer.write(firstPage, 0))
			} else {
				saved = changed
			}
			expect(t, reader, saved)
		}
	})
}

func TestAChurningTableReusesItsPagesAndShrinksBack(t *testing.T) {
	path, s, _ := pair(t)
	const live, total = 200, 3000
	for id := range uint64(total + live) {
		must(t, s.Run(func(records *Transaction) {
			records.Delete(Key{ID: id - live})
			if id < total {
				records.Put(Key{ID: id}, make([]byte, 200))
			}
			must(t, records.Commit())
		}))
	}
	put(t, s, Key{}, nil)
	must(t, s.Run(func(records *Transaction) {
		if info, _ := os.Stat(path); info.Size() > 4*live*200 || records.leaves[0].at.length > 0 {
			t.Errorf("the file grew to %d bytes, and has the leaves %v", info.Size(), records.leaves)
		}
	}))
}

func TestAnUnreadableFileIsRefusedOnlyWhileInUse(t *testing.T) {
	for position, want := range map[int]string{len(magic): "another version", headerSize: "damaged", pageSize + 9: "damaged"} {
		_, user, newcomer := pair(t)
		put(t, user, Key{}, make([]byte, pageSize))
		must(t, errors.Join(user.TakeToken(7), user.write([]byte{99}, position)))
		if err := newcomer.Run(func(records *Transaction) { records.First(Key{}) }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		must(t, user.DropToken(7))
		expect(t, newcomer, nil)
	}
}

func TestADeletedStoreLivesForAsLongAsAnyoneHasItOpen(t *testing.T) {
	real, link := t.TempDir(), t.TempDir()+"/link"
	must(t, errors.Join(os.Mkdir(real+"/job", 0o700), os.Symlink(real, link)))
	path := link + "/job/ledger"
	user := create(t, path)
	put(t, user, Key{}, []byte("booked"))
	for _, accident := range []func() error{
		func() error { return os.Remove(path) },
		func() error { return nil }, // the hint names a descriptor that is closed
		func() error { return os.RemoveAll(link + "/job") },
		func() error { return os.Mkdir(link+"/job", 0o700) },
	} {
		must(t, accident())
		next := create(t, path)
		must(t, user.Close())
		user = next
		expect(t, user, map[Key]string{{}: "booked"})
	}
	must(t, user.Close())
	user = create(t, path)
	expect(t, user, nil)
	must(t, user.Close())
}

func FuzzRoot(f *testing.F) {
	f.Add(appendRecords([]byte{0}, []Record{{Value: []byte("x")}}))
	f.Add(extent{headerSize, 1, 0}.appendTo([]byte{1, 0, 0, 0}))
	s := create(f, filepath.Join(f.TempDir(), "ledger"))
	f.Fuzz(func(t *testing.T, root []byte) {
		must(t, s.writeHeader(extent{headerSize, len(root), checksum(root)}, root))
		put := false
		must(t, s.Run(func(records *Transaction) {
			records.Put(Key{}, nil)
			put = records.Commit() == nil
		}))
		if !put {
			t.Fatal("an unused file was neither read nor emptied")
		}
	})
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
