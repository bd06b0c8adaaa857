package history

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newKeeper(t *testing.T) *Keeper {
	return &Keeper{
		Local: Local(t.TempDir() + "/history"), Folder: Folder(t.TempDir() + "/glaunch"), Run: Run{Cluster: "lab", Job: "7", Submitted: 100},
		Failed: func(err error) { t.Error(err) },
	}
}

func expectKept(t *testing.T, k *Keeper, want string) {
	t.Helper()
	log, err := k.Folder.Index(k.Run, everything)
	must(t, err)
	if got := describe(log.ByStep()); got != want || log.Close() != nil {
		t.Errorf("kept %q, want %q", got, want)
	}
}

func TestAStepIsKeptFromItsStartForItsOwnerAlone(t *testing.T) {
	k := newKeeper(t)
	running := []Current{{Record: Record{Name: "a", Running: true}}, {Record: Record{Step: 1, Running: true, Unkept: true}}}
	for range 3 {
		must(t, k.Flush(running))
	}
	expectKept(t, k, "0:a=running")
	must(t, k.Local.Append(JobBytes, Record{Name: "a", Status: 3}, Record{Step: 1, Unkept: true}))
	must(t, k.Flush(nil))
	expectKept(t, k, "0:a=3")
	path := k.Folder.Path(k.Run)
	if text, _ := os.ReadFile(path); strings.Count(string(text), "\n") != 2 {
		t.Errorf("want a line for the start and one for the end, got\n%s", text)
	}
	for _, name := range []string{path, filepath.Dir(path), string(k.Folder)} {
		if info, err := os.Stat(name); err != nil || info.Mode()&0o077 != 0 {
			t.Errorf("%s: %v, %v", name, info.Mode(), err)
		}
	}
}

func TestWhatTheStateFolderDropsIsStillKeptAndRead(t *testing.T) {
	k := newKeeper(t)
	must(t, os.Symlink(k.Folder.Path(k.Run), string(k.Local)+keptSuffix))
	const steps, limit = 300, 2 * blockBytes
	for id := range steps {
		must(t, k.Local.Append(limit, Record{Step: id}))
		if id%20 == 0 {
			must(t, k.Flush(nil))
		}
	}
	for _, path := range []string{string(k.Local), string(k.Local) + olderSuffix} {
		if info, err := os.Stat(path); err == nil && info.Size() > limit+2*blockBytes {
			t.Errorf("%s has %d bytes", path, info.Size())
		}
	}
	files, err := k.Local.Open()
	must(t, err)
	log, err := Index(files, everything)
	must(t, err)
	if got := len(slices.Collect(log.ByStep())); got != steps {
		t.Errorf("read %d of %d steps", got, steps)
	}
}

func TestAMissingHomeIsNotMadeAndLosesNothing(t *testing.T) {
	k, home := newKeeper(t), t.TempDir()+"/unmounted"
	k.Folder = FolderOf(func(name string) string { return map[string]string{"HOME": home, "XDG_STATE_HOME": "relative"}[name] })
	must(t, k.Local.Append(JobBytes, Record{Name: "a"}))
	running := []Current{{Record: Record{Step: 1, Name: "b", Running: true}}}
	if err := k.Flush(running); !os.IsNotExist(err) {
		t.Errorf("got %v", err)
	}
	must(t, os.Mkdir(home, 0o700))
	must(t, k.Flush(running))
	expectKept(t, k, "0:a=0 1:b=running")
}

func TestTheJobsEndIsRecordedForStepsWhoseLaunchersAreKilled(t *testing.T) {
	k := newKeeper(t)
	var calls atomic.Int32
	k.Current = func() []Current {
		return []Current{{Record: Record{Name: "hung", Running: true}}, {Record: Record{Step: 1, Name: "deaf", Running: true}, Active: calls.Add(1) < 4}}
	}
	ends := make(chan struct{})
	close(ends)
	k.Keep(ends)
	expectKept(t, k, "0:hung=143 1:deaf=137")
}

func TestRunsStayApart(t *testing.T) {
	folder := Folder(t.TempDir() + "/a[b]")
	runs := []Run{
		{"lab", "7", 1, 0, ""}, {"lab", "7", 1, 1, ""}, {"../other", "7", 2, 0, ""}, {"lab", "7", 3, 0, ""}, {"lab", "9", 4, 0, "7_1"},
	}
	for _, run := range runs {
		must(t, folder.create(run))
		must(t, os.WriteFile(folder.Path(run), nil, 0o600))
	}
	must(t, os.WriteFile(string(folder)+"/lab/notes.jsonl", nil, 0o600))
	if got := folder.Runs(); !slices.Equal(got, runs) {
		t.Errorf("got %v", got)
	}
}

func TestPruningGoesByAgeAndSize(t *testing.T) {
	folder, now := Folder(t.TempDir()), time.Now()
	plant := func(path string, age time.Duration, size int64) {
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, nil, 0o600))
		must(t, os.Truncate(path, size))
		must(t, os.Chtimes(path, now, now.Add(-age)))
	}
	run := func(id string) Run { return Run{Cluster: "lab", Job: id} }
	plant(string(folder)+"/lab/mine.jsonl", 2*mostAge, 1)
	plant(folder.Path(run("1")), mostAge+time.Hour, 1)
	plant(folder.Path(run("2")), mostAge-time.Hour, 1)
	folder.prune(now)
	if got := folder.Runs(); !slices.Equal(got, []Run{run("2")}) {
		t.Errorf("by age, left %v", got)
	}
	plant(folder.Path(run("3")), time.Hour, mostBytes/2+1)
	plant(folder.Path(run("4")), 0, mostBytes/2)
	folder.prune(now)
	if got := folder.Runs(); !slices.Equal(got, []Run{run("4")}) {
		t.Errorf("by size, left %v", got)
	}
	_, err := os.Stat(string(folder) + "/lab/mine.jsonl")
	must(t, err)
}
