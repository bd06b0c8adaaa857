package statedir

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func opened(t *testing.T, p parents, scope string) string {
	t.Helper()
	dir, err := p.open(scope)
	must(t, err, Check(dir))
	return dir
}

func TestATakenNameIsPassedOverAndLeftAlone(t *testing.T) {
	elsewhere := t.TempDir()
	takers := []func(path string) error{
		func(path string) error { return os.Symlink(elsewhere, path) },
		func(path string) error { return os.Symlink("nowhere", path) },
		func(path string) error { return os.WriteFile(path, nil, 0o600) },
		func(path string) error { return errors.Join(os.Mkdir(path, 0o700), os.Chmod(path, 0o777)) },
	}
	if os.Geteuid() == 0 {
		takers = append(takers, func(path string) error { return errors.Join(os.Mkdir(path, 0o755), os.Chown(path, 65534, 65534)) })
	}
	for _, take := range takers {
		p := parents{t.TempDir()}
		usual := filepath.Join(p[0], baseName())
		must(t, take(usual), take(usual+".1"))
		want := usual + ".2/job-1"
		if got := opened(t, p, "job-1"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if inside, _ := os.ReadDir(usual); len(inside) > 0 {
			t.Errorf("%v was put into what is another's", inside)
		}
		must(t, os.Remove(usual), os.Remove(usual+".1"))
		if again, next := opened(t, p, "job-1"), opened(t, p, "job-2"); again != want || next != usual+".2/job-2" {
			t.Errorf("once the names were free, got %s and %s", again, next)
		}
	}
}

func TestLaunchersThatComeAtOnceAgree(t *testing.T) {
	p, dirs := parents{t.TempDir(), t.TempDir()}, make([]string, 16)
	must(t, os.WriteFile(filepath.Join(p[0], baseName()), nil, 0o600))
	var launchers sync.WaitGroup
	for index := range dirs {
		launchers.Go(func() { dirs[index], _ = p.open("job-1") })
	}
	launchers.Wait()
	for _, dir := range dirs {
		if dir != filepath.Join(p[0], baseName()+".1", "job-1") {
			t.Fatalf("they chose %v", dirs)
		}
	}
}

func TestAJobStaysInItsFolderWhenTheFirstParentRecovers(t *testing.T) {
	p := parents{t.TempDir() + "/missing", t.TempDir()}
	want := filepath.Join(p[1], baseName(), "job-1")
	before := opened(t, p, "job-1")
	must(t, os.Mkdir(p[0], 0o700))
	next, after := opened(t, p, "job-2"), opened(t, p, "job-1")
	if before != want || after != want || !strings.HasPrefix(next, p[0]) {
		t.Errorf("the job had %s and then %s, and the next has %s", before, after, next)
	}
}

func TestWithNoUsableParentTheErrorNamesTheFirst(t *testing.T) {
	p := parents{t.TempDir() + "/missing", t.TempDir() + "/missing"}
	if _, err := p.open("job-1"); err == nil || !strings.Contains(err.Error(), p[0]) || !strings.Contains(err.Error(), Variable) {
		t.Errorf("got %v", err)
	}
}

func TestSameFileLooksAcrossTheDefaultBasesOnly(t *testing.T) {
	for other, want := range map[string]bool{
		"/tmp/BASE.1/job-1/ledger": true, "/var/tmp/BASE/job-1/ledger": true,
		"/tmp/BASE/job-2/ledger": false, "/tmp/BASE/job-1/history": false, "/scratch/BASE/job-1/ledger": false, "/tmp/BASE9/job-1/ledger": false,
	} {
		if SameFile("/tmp/"+baseName()+"/job-1/ledger", strings.Replace(other, "BASE", baseName(), 1)) != want {
			t.Errorf("%s: want %v", other, want)
		}
	}
}
