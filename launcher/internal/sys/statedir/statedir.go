// Package statedir keeps the node-local folders that hold a job's ledger: one per user and scope.
package statedir

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Variable names the folder that replaces /tmp/glaunch-UID.
const Variable = "GLAUNCH_STATE_DIR"

// Machine is the scope of the steps that run outside any job. It is never pruned.
const Machine = "machine"

// Advice ends every error about a state folder.
const Advice = "set " + Variable + " to a folder of your own on a local disk with free space"

// Base returns the folder that the user has named, or "" if each host is to choose its own.
func Base(getenv func(string) (string, bool)) string {
	base, _ := getenv(Variable)
	if absolute, err := filepath.Abs(base); base != "" && err == nil {
		return absolute
	}
	return base
}

// Path returns a scope's folder, which need not exist.
func Path(getenv func(string) (string, bool), scope string) string {
	name := folderName(scope)
	if base := Base(getenv); base != "" {
		return filepath.Join(base, name)
	}
	return cmp.Or(defaultParents().find(name), filepath.Join(defaultParents()[0], baseName(), name))
}

// folderName keeps a scope, which may quote the environment, from naming any other folder.
func folderName(scope string) string {
	if scope == "" || scope[0] == '.' {
		scope = "_" + scope
	}
	return strings.ReplaceAll(scope, "/", "_")
}

// Open returns a scope's folder, private to the user. Whoever has to make it also prunes the stale ones beside it.
func Open(getenv func(string) (string, bool), scope string) (string, error) {
	if Base(getenv) == "" {
		return defaultParents().open(folderName(scope))
	}
	dir := Path(getenv, scope)
	if err := Folder(dir).Restore(); err != nil {
		return "", err
	}
	return dir, nil
}

// Check refuses a scope's folder that someone else could change. A missing one gives fs.ErrNotExist.
func Check(dir string) error {
	if err := checkOwn(filepath.Dir(dir)); err != nil {
		return err
	}
	return checkOwn(dir)
}

func create(dir string) error {
	for _, folder := range []string{filepath.Dir(dir), dir} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return unusable(folder, errors.Unwrap(err))
		}
		if err := checkOwn(folder); err != nil {
			return err
		}
	}
	if err := os.WriteFile(Folder(dir).Path(marker), nil, 0o600); err != nil {
		return unusable(dir, errors.Unwrap(err))
	}
	prune(filepath.Dir(dir))
	return nil
}

func checkOwn(dir string) error {
	var stat unix.Stat_t
	switch err := unix.Lstat(dir, &stat); {
	case err != nil:
		return unusable(dir, err)
	case stat.Mode&unix.S_IFMT == unix.S_IFLNK:
		return unusable(dir, errors.New("it is a symbolic link"))
	case stat.Mode&unix.S_IFMT != unix.S_IFDIR:
		return unusable(dir, errors.New("it is not a folder"))
	case int(stat.Uid) != os.Geteuid():
		return unusable(dir, fmt.Errorf("it belongs to another user (uid %d)", stat.Uid))
	case stat.Mode&unix.S_IWOTH != 0 && stat.Mode&unix.S_ISVTX == 0:
		return unusable(dir, errors.New("every user may write to it"))
	}
	return nil
}

func unusable(dir string, cause error) error {
	return fmt.Errorf("cannot use the state folder %q: %w; %s", dir, cause, Advice)
}
