package store

// This file opens the store, also when its file has been deleted.
//
// Those who have a deleted file open go on with it, so nobody else may begin a new one. Whoever finds
// no store at the path therefore looks for the deleted one among the user's processes, and joins them.
// It leaves a hint at the path, to spare the next one the search.

import (
	"encoding/binary"
	"errors"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/ledger/file/procfd"
	"glaunch/launcher/internal/sys/statedir"
)

// hintMagic opens a file that holds only a process and its descriptor.
const hintMagic = "deleted\n"

// Create opens the store, and begins one if there is none. The version must change with the meaning of the records.
func Create(path string, version uint64) (*Store, error) {
	for {
		s, err := openPath(path, unix.O_CREAT, version)
		if errors.Is(err, unix.ENOENT) {
			return Open(path, version)
		}
		if err != nil || s.opensWith(magic) {
			return s, err
		}
		found, err := s.begin(path)
		if found != nil && !s.deleted() { // or else a later process may have searched before we were there to find
			return found, s.closeUnless(found)
		}
		if found != nil {
			_ = found.closeUnless(s)
		}
		_ = s.Close()
		if err != nil {
			return nil, err
		}
	}
}

// Open opens a store that exists, and creates nothing.
func Open(path string, version uint64) (*Store, error) {
	s, err := openPath(path, 0, version)
	if errors.Is(err, unix.ENOENT) {
		return OpenDeleted(path, version)
	}
	if err != nil || s.opensWith(magic) {
		return s, err
	}
	defer s.Close()
	found, _, err := findDeleted(path, s.hint(), version)
	return found, err
}

// OpenDeleted joins those who have the store open still, and does not touch what is at its path now.
func OpenDeleted(path string, version uint64) (*Store, error) {
	s, _, err := findDeleted(path, procfd.Descriptor{}, version)
	return s, err
}

func openPath(path string, flags int, version uint64) (*Store, error) {
	fd, err := unix.Open(path, flags|unix.O_RDWR|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0o600)
	if err != nil {
		return nil, err
	}
	return newStore(fd, version), nil
}

func newStore(fd int, version uint64) *Store {
	return &Store{fd: fd, version: version, turn: make(chan struct{}, 1)}
}

func (s *Store) closeUnless(kept *Store) error {
	if s == kept {
		return nil
	}
	return s.Close()
}

func (s *Store) opensWith(text string) bool {
	count, err := unix.Pread(s.fd, s.page[:headerSize], 0)
	return err == nil && count >= len(text) && string(s.page[:len(text)]) == text
}

// begin returns the deleted store that s stands in for, or else s itself as a store.
func (s *Store) begin(path string) (*Store, error) {
	if err := s.setLock(unix.F_OFD_SETLKW, unix.F_WRLCK, 0); err != nil {
		return nil, err
	}
	defer func() { _ = s.setLock(unix.F_OFD_SETLK, unix.F_UNLCK, 0) }()
	if s.opensWith(magic) || !s.unused() {
		return s, nil
	}
	found, where, err := findDeleted(path, s.hint(), s.version)
	if err == nil {
		hint := binary.LittleEndian.AppendUint32([]byte(hintMagic), uint32(where.PID))
		_ = s.write(binary.LittleEndian.AppendUint32(hint, uint32(where.FD)), 0) // without it the next one searches too
		return found, nil
	}
	if errors.Is(err, unix.ENOENT) {
		err = s.clear()
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Store) hint() (where procfd.Descriptor) {
	if s.opensWith(hintMagic) {
		where.PID = int(binary.LittleEndian.Uint32(s.page[len(hintMagic):]))
		where.FD = int(binary.LittleEndian.Uint32(s.page[len(hintMagic)+4:]))
	}
	return where
}

// findDeleted gives ENOENT if no process has a deleted store of that path open.
func findDeleted(path string, hint procfd.Descriptor, version uint64) (*Store, procfd.Descriptor, error) {
	name := withoutLinks(path) + procfd.Deleted
	for _, candidates := range []func(func(procfd.Descriptor) bool){slices.Values([]procfd.Descriptor{hint}), procfd.EndingIn(filepath.Base(name))} {
		for where := range candidates {
			fd, err := where.Open(unix.O_RDWR, func(found string) bool { return statedir.SameFile(found, name) })
			if errors.Is(err, unix.ENOENT) {
				continue
			}
			if err != nil {
				return nil, where, err
			}
			if s := newStore(fd, version); s.opensWith(magic) {
				return s, where, nil
			}
			_ = unix.Close(fd)
		}
	}
	return nil, hint, unix.ENOENT
}

// withoutLinks is the kernel's name for a path, of which the last parts need not exist.
func withoutLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || filepath.Dir(path) == path {
		return resolved
	}
	return filepath.Join(withoutLinks(filepath.Dir(path)), filepath.Base(path))
}
