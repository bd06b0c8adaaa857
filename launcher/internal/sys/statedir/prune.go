package statedir

// This file removes the folders of jobs that have ended.

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// An unused folder goes after a day, or after a minute once it is not among the most recent.
	staleAfter   = 24 * time.Hour
	crowdedAfter = time.Minute
	keptFolders  = 16
)

type datedFolder struct {
	path    string
	changed time.Time
}

// prune does what it can: a folder that stays harms no step.
func prune(base string) {
	stale := staleFolders(base)
	if len(stale) == 0 {
		return
	}
	live := liveJobs()
	for _, path := range stale {
		if !live[jobOf(filepath.Base(path))] {
			removeUnlessLocked(path)
		}
	}
}

func staleFolders(base string) (paths []string) {
	for rank, folder := range newestFirst(base) {
		idle := time.Since(folder.changed)
		if idle > staleAfter || rank >= keptFolders && idle > crowdedAfter {
			paths = append(paths, folder.path)
		}
	}
	return paths
}

func newestFirst(base string) (folders []datedFolder) {
	entries, _ := os.ReadDir(base)
	for _, entry := range entries {
		path := filepath.Join(base, entry.Name())
		if entry.IsDir() && entry.Name() != Machine && unix.Access(Folder(path).Path(marker), unix.F_OK) == nil {
			folders = append(folders, datedFolder{path, lastChange(path)})
		}
	}
	slices.SortFunc(folders, func(a, b datedFolder) int { return b.changed.Compare(a.changed) })
	return folders
}

func lastChange(dir string) (last time.Time) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	return last
}

// jobOf finds 4711 in "job-4711.0".
func jobOf(scope string) string {
	id, _, _ := strings.Cut(strings.TrimPrefix(scope, "job-"), ".")
	return id
}

// liveJobs finds the Slurm jobs that still have a process here, however long ago their last step was.
func liveJobs() map[string]bool {
	live := map[string]bool{}
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		environ, _ := os.ReadFile(path)
		for variable := range bytes.SplitSeq(environ, []byte{0}) {
			if id, found := bytes.CutPrefix(variable, []byte("SLURM_JOB_ID=")); found {
				live[string(id)] = true
			}
		}
	}
	return live
}

// removeUnlessLocked holds every file's lock while it removes the folder. It empties
// the files first, which tells a launcher that opened the ledger a moment ago.
func removeUnlessLocked(dir string) {
	var files []*os.File
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			continue
		}
		file, err := os.OpenFile(filepath.Join(dir, entry.Name()), os.O_RDWR|unix.O_NOFOLLOW, 0)
		if err != nil {
			return
		}
		defer func() { _ = file.Close() }()
		if !tryLock(int(file.Fd())) {
			return
		}
		files = append(files, file)
	}
	for _, file := range files {
		_ = file.Truncate(0)
	}
	_ = os.RemoveAll(dir)
}

// tryLock takes both kinds of lock, which the kernel keeps apart.
func tryLock(fd int) bool {
	return unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) == nil &&
		unix.FcntlFlock(uintptr(fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}) == nil
}
