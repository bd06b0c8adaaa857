package statedir

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func under(base string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		return map[string]string{Variable: base, "TMPDIR": "/elsewhere"}[name], true
	}
}

func TestPathStaysUnderItsBase(t *testing.T) {
	if got, want := Path(under(""), Machine), fmt.Sprintf("/tmp/glaunch-%d/machine", os.Geteuid()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for _, scope := range []string{"", ".", "..", "job-../../x"} {
		if got := Path(under("/base/"), scope); filepath.Dir(got) != "/base" {
			t.Errorf("scope %q gave %s", scope, got)
		}
	}
}

func TestOpenMakesAPrivateFolder(t *testing.T) {
	dir, err := Open(under(t.TempDir()+"/not/yet"), "job-1.0")
	must(t, err)
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestOpenRefusesWhatOthersControl(t *testing.T) {
	spoilers := map[string]func(path string) error{
		"symbolic link": func(path string) error { return os.Symlink(t.TempDir(), path) },
		"not a folder":  func(path string) error { return os.WriteFile(path, nil, 0o600) },
		"every user":    func(path string) error { return errors.Join(os.Mkdir(path, 0o700), os.Chmod(path, 0o777)) },
	}
	if os.Geteuid() == 0 {
		spoilers["another user"] = func(path string) error { return errors.Join(os.Mkdir(path, 0o700), os.Chown(path, 65534, 65534)) }
	}
	for want, spoil := range spoilers {
		parent := t.TempDir()
		must(t, spoil(parent+"/spoilt"))
		_, asBase := Open(under(parent+"/spoilt"), Machine)
		_, asScope := Open(under(parent), "spoilt")
		for _, err := range []error{asBase, asScope} {
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), Variable) {
				t.Errorf("got %v, want %q and the way out", err, want)
			}
		}
	}
}

func age(t *testing.T, base, scope string, idle time.Duration) {
	then := time.Now().Add(-idle)
	must(t, os.Chtimes(filepath.Join(base, scope, string(marker)), then, then))
}

func open(t *testing.T, base string, scopes ...string) {
	for _, scope := range scopes {
		_, err := Open(under(base), scope)
		must(t, err)
	}
}

func TestOnlyOurUnusedFoldersArePruned(t *testing.T) {
	base, old := t.TempDir(), []string{"job-ended.0", "job-idle.0", "job-locked.0", Machine}
	open(t, base, append(old, "job-recent.0")...)
	must(t, os.Mkdir(base+"/users-own", 0o700))
	locked, err := os.OpenFile(base+"/job-locked.0/"+string(marker), os.O_RDWR, 0)
	if err != nil || !tryLock(int(locked.Fd())) {
		t.Fatal("cannot lock", err)
	}
	script := exec.Command("sleep", "60")
	script.Env = []string{"SLURM_JOB_ID=idle"}
	must(t, script.Start())
	for !liveJobs()["idle"] { // the kernel shows the environment a moment after the exec
		time.Sleep(time.Millisecond)
	}
	for _, scope := range old {
		age(t, base, scope, 2*staleAfter)
	}
	open(t, base, "job-new.0")
	must(t, script.Process.Kill(), locked.Close())
	_ = script.Wait()
	var left []string
	entries, _ := os.ReadDir(base)
	for _, entry := range entries {
		left = append(left, entry.Name())
	}
	if want := []string{"job-idle.0", "job-locked.0", "job-new.0", "job-recent.0", Machine, "users-own"}; !slices.Equal(left, want) {
		t.Errorf("left %v, want %v", left, want)
	}
}

func TestManyShortJobsDoNotPileUp(t *testing.T) {
	base := t.TempDir()
	for job := range 3 * keptFolders {
		open(t, base, fmt.Sprint("job-short", job))
		age(t, base, fmt.Sprint("job-short", job), 2*crowdedAfter)
	}
	if entries, _ := os.ReadDir(base); len(entries) != keptFolders {
		t.Errorf("%d folders are left", len(entries))
	}
}
