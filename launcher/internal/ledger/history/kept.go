package history

// This file is the folder in which each run of a Slurm job leaves its history.

import (
	"cmp"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The oldest files go once any of these is passed.
const (
	mostAge   = 90 * 24 * time.Hour
	mostBytes = 1 << 30
	mostFiles = 20_000
)

// statsPerJob is what pruning may cost a job on average, since thousands of array tasks may start at once.
const statsPerJob = 200

const keptExtension = ".jsonl"

// Folder is where the histories are kept. It is empty for a user who has no home.
type Folder string

// FolderOf follows the XDG rules, by which a relative path is ignored.
func FolderOf(getenv func(string) string) Folder {
	if base := getenv("XDG_STATE_HOME"); filepath.IsAbs(base) {
		return Folder(filepath.Join(base, "glaunch"))
	}
	if home := getenv("HOME"); filepath.IsAbs(home) {
		return Folder(filepath.Join(home, inHome))
	}
	return ""
}

const inHome = "/.local/state/glaunch"

// Run is one run of a job. A requeued job keeps its id, and a rebuilt controller gives ids out again.
type Run struct {
	Cluster   string
	Job       string // as in SLURM_JOB_ID
	Submitted int64  // in Unix seconds; a requeue changes it
	Restarts  int
	ArrayTask string // as in 4711_3, if it is one
}

// Path is CLUSTER/JOB.SUBMITTED.RESTARTS.jsonl, with the id in an array before the extension.
func (f Folder) Path(run Run) string {
	cluster := strings.ReplaceAll(url.PathEscape(cmp.Or(run.Cluster, "unknown")), ".", "%2E")
	name := strings.TrimSuffix(fmt.Sprintf("%s.%d.%d.%s", run.Job, run.Submitted, run.Restarts, run.ArrayTask), ".")
	return filepath.Join(string(f), cluster, url.PathEscape(name)+keptExtension)
}

// Index reads a run's files.
func (f Folder) Index(run Run, wanted func(*Record) bool) (*Log, error) {
	files, err := openAll(f.Path(run)+olderSuffix, f.Path(run))
	if err != nil {
		return nil, err
	}
	return Index(files, wanted)
}

// WasWrittenSince spares the reading of a run that had ended by then.
func (f Folder) WasWrittenSince(run Run, since time.Time) bool {
	info, err := os.Stat(f.Path(run))
	return err == nil && !info.ModTime().Before(since)
}

// Runs lists those that have a file, in the order of their submission.
func (f Folder) Runs() (runs []Run) {
	if f == "" {
		return nil
	}
	paths, _ := fs.Glob(os.DirFS(string(f)), "*/*"+keptExtension) // fails only for a bad pattern
	for _, path := range paths {
		fields := append(strings.Split(strings.TrimSuffix(filepath.Base(path), keptExtension), "."), "", "", "")
		run := Run{Job: fields[0], ArrayTask: fields[3]}
		run.Cluster, _ = url.PathUnescape(filepath.Dir(path))
		run.Submitted, _ = strconv.ParseInt(fields[1], 10, 64)
		run.Restarts, _ = strconv.Atoi(fields[2])
		if f.Path(run) == filepath.Join(string(f), path) { // else glaunch did not write it
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Or(cmp.Compare(a.Submitted, b.Submitted), a.Restarts-b.Restarts) })
	return runs
}

// create makes the folder of a run's file, but never a home that this node lacks.
func (f Folder) create(run Run) error {
	if home, isInHome := strings.CutSuffix(string(f), inHome); isInHome {
		if _, err := os.Stat(home + "/"); err != nil {
			return err
		}
	}
	return os.MkdirAll(filepath.Dir(f.Path(run)), 0o700)
}

// prune ignores failures, since other jobs prune too.
func (f Folder) prune(now time.Time) {
	runs := f.Runs()
	if len(runs) > statsPerJob && rand.N(len(runs)) >= statsPerJob {
		return
	}
	type file struct {
		path string
		fs.FileInfo
	}
	var files []file
	for _, run := range runs {
		for _, path := range []string{f.Path(run), f.Path(run) + olderSuffix} {
			if info, err := os.Stat(path); err == nil {
				files = append(files, file{path, info})
			}
		}
	}
	slices.SortFunc(files, func(a, b file) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for index, file := range files {
		total += file.Size()
		if index >= mostFiles || total > mostBytes || now.Sub(file.ModTime()) > mostAge {
			_ = os.Remove(file.path)
		}
	}
}
