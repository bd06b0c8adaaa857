package statedir

// This file chooses a scope's folder when the user has named no base. Any user can take a name in /tmp, and /tmp
// can be full or read-only. So there are other places, and a folder that exists in any of them comes before a new one.

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// parents are the folders that may hold a base, the best first. TMPDIR is none, since it may differ between two launchers.
type parents []string

func defaultParents() parents { return parents{"/tmp", "/var/tmp", "/dev/shm"} }

// baseName is followed by .1, .2 and so on where it is taken.
func baseName() string { return "glaunch-" + strconv.Itoa(os.Geteuid()) }

func isBaseName(name string) bool {
	return name == baseName() || strings.TrimRight(name, "0123456789") == baseName()+"."
}

// ownBase returns the user's base in a parent, or "". It does not stop at a free name, which may have been taken before.
func ownBase(parent string) string {
	if usual := filepath.Join(parent, baseName()); checkOwn(usual) == nil {
		return usual
	}
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if base := filepath.Join(parent, entry.Name()); isBaseName(entry.Name()) && checkOwn(base) == nil {
			return base
		}
	}
	return ""
}

// find returns a scope's folder, or "" if there is none that can be used.
func (p parents) find(name string) string {
	for _, parent := range p {
		base := ownBase(parent)
		if dir := filepath.Join(base, name); base != "" && checkOwn(dir) == nil && unix.Access(dir, unix.W_OK) == nil {
			return dir
		}
	}
	return ""
}

// open makes the folder in the first parent that takes data, if there is none yet.
func (p parents) open(name string) (string, error) {
	if dir := p.find(name); dir != "" {
		return dir, nil
	}
	var first error
	for _, parent := range p {
		base, err := makeBase(parent)
		if err == nil {
			err = Folder(filepath.Join(base, name)).Restore()
		}
		if dir := p.find(name); dir != "" { // it may be another launcher's, made meanwhile
			return dir, nil
		}
		first = cmp.Or(first, err, unusable(filepath.Join(base, name), unix.EACCES))
	}
	return "", first
}

// makeBase takes the first name that is free or the user's, so launchers that come at once take the same.
func makeBase(parent string) (string, error) {
	base := ownBase(parent)
	for suffix, taken := "", 1; base == ""; suffix, taken = "."+strconv.Itoa(taken), taken+1 {
		next := filepath.Join(parent, baseName()+suffix)
		err := unix.Mkdir(next, 0o700)
		switch refusal := checkOwn(next); {
		case refusal == nil:
			base = next
		case err != nil && !errors.Is(err, fs.ErrExist):
			return "", unusable(next, err)
		case err == nil: // the file system does not keep owners or modes
			_ = unix.Rmdir(next)
			return "", refusal
		}
	}
	return base, checkSpace(base)
}

// checkSpace writes a byte, since a full file system may still take folders and empty files.
func checkSpace(base string) error {
	probe, err := os.CreateTemp(base, ".probe")
	if err == nil {
		_, err = probe.Write([]byte{0})
		_, _ = probe.Close(), os.Remove(probe.Name())
	}
	if err != nil {
		return unusable(base, errors.Unwrap(err))
	}
	return nil
}

// SameFile tells whether two paths name one file of one scope, though perhaps under two of the default bases.
func SameFile(a, b string) bool {
	inDefaultBase := func(path string) bool {
		base := filepath.Dir(filepath.Dir(path))
		return isBaseName(filepath.Base(base)) && slices.Contains(defaultParents(), filepath.Dir(base))
	}
	return a == b || filepath.Base(a) == filepath.Base(b) && Folder(filepath.Dir(a)).Scope() == Folder(filepath.Dir(b)).Scope() &&
		inDefaultBase(a) && inDefaultBase(b)
}
