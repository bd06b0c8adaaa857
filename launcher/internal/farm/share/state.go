// Package share lets processes on many hosts agree on who does what, through a folder and without a server.
//
// It relies only on what NFS and Lustre promise: link(2) is atomic, and a file that one host has closed reads
// whole on a host that opens it later. It takes no locks, no file has two writers, and no clocks are compared.
//
// All that is agreed on is one small State. A change links a new file under the next version's number, which
// fails if another member was quicker; the change is then made again to the newer state.
package share

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// State is what the members have agreed on.
type State struct {
	Members []Member
	Keeper  string   // the member that may write the files which all share
	Gone    []string // former members whose own files have yet to be collected
	Lost    Claims   // of members that died. Anybody may take these items.
}

// Member is one process that takes part.
type Member struct {
	Name    string
	Process Process
	Stamp   int   // counts its changes, by which it knows whether one has taken effect
	Ready   bool  // a first member is not, until it has set things up
	Size    int64 // how much of its file others may read
	Claims  Claims
}

// Claim is an item that one member alone may run.
type Claim struct {
	ID     uint64
	Number uint32
}

// Claims are stored packed, since a wide farm has a hundred thousand.
type Claims []Claim

// MarshalJSON implements json.Marshaler.
func (c Claims) MarshalJSON() ([]byte, error) {
	packed := make([]byte, 0, 12*len(c))
	for _, claim := range c {
		packed = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(packed, claim.ID), claim.Number)
	}
	return json.Marshal(packed)
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Claims) UnmarshalJSON(data []byte) error {
	var packed []byte
	err := json.Unmarshal(data, &packed)
	for ; len(packed) >= 12; packed = packed[12:] {
		*c = append(*c, Claim{binary.BigEndian.Uint64(packed), binary.BigEndian.Uint32(packed[8:])})
	}
	return err
}

// Member returns nil for a name that is no member's.
func (s *State) Member(name string) *Member {
	if at := slices.IndexFunc(s.Members, func(m Member) bool { return m.Name == name }); at >= 0 {
		return &s.Members[at]
	}
	return nil
}

// Remove ends a membership.
func (s *State) Remove(name string) {
	s.Members, s.Gone = slices.DeleteFunc(s.Members, func(m Member) bool { return m.Name == name }), append(s.Gone, name)
}

// clone copies all but the claims, which are replaced and never changed in place.
func (s *State) clone() *State {
	return &State{slices.Clone(s.Members), s.Keeper, slices.Clone(s.Gone), s.Lost}
}

// versions is the folder of the state's files. It holds so few that one system call lists them, which makes the listing atomic.
type versions struct {
	dir    string
	number int // of state
	state  *State
}

func newVersions(dir string) versions {
	return versions{dir: filepath.Join(dir, "state"), state: &State{}}
}

func (v *versions) path(number int) string { return filepath.Join(v.dir, strconv.Itoa(number)) }

func (v *versions) list() (numbers []int, err error) {
	entries, err := os.ReadDir(v.dir)
	for _, entry := range entries {
		if number, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

func (v *versions) load() (err error) {
	const mostTries = 1000 // each of which means that the state has just changed
	for range mostTries {
		numbers, listErr := v.list()
		if listErr != nil || len(numbers) == 0 || slices.Max(numbers) == v.number {
			return listErr
		}
		var data []byte
		data, err = os.ReadFile(v.path(slices.Max(numbers)))
		if err == nil {
			v.number, v.state = slices.Max(numbers), &State{}
			if json.Unmarshal(data, v.state) != nil {
				v.state = &State{} // only the crash of a local disk's host tears it, and that ended all members
			}
		}
		if !IsGone(err) {
			break
		}
	}
	return err
}

// propose offers the next version and loads the latest. Whether it was taken shows only in that: NFS can report
// a link that was made as failed, and a number can be free again because its file was deleted long ago.
func (v *versions) propose(name string, state *State) error {
	data, err := json.Marshal(state)
	if err != nil {
		return err
	}
	draft := filepath.Join(v.dir, name)
	err = os.WriteFile(draft, data, 0o666)
	if err == nil {
		err = os.Link(draft, v.path(v.number+1))
	}
	if err := errors.Join(ignoreExisting(err), os.Remove(draft)); err != nil {
		return err
	}
	numbers, _ := v.list() // load reports the error
	for _, old := range numbers[:max(len(numbers)-keptVersions, 0)] {
		_ = os.Remove(v.path(old)) // another member may have been quicker
	}
	return v.load()
}

const keptVersions = 2

func ignoreExisting(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
