package test

// This file runs the scripts of test/site as an ordinary user, on a Slurm that confines jobs with cgroups.
// The cluster is emulated and slow to boot, so all the checks for one release share it.

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

const siteLimit = 15 * time.Minute

func TestConfined(t *testing.T) {
	needVM(t)
	forEachRelease(t, oldestAndNewest, func(t *testing.T, release slurmRelease) {
		checksTogether(t, siteChecks(t, release), func(chosen string) result {
			got := release.run(t, siteLimit, nil,
				`./site-lab -N 2 env LAB="$LAB" SITE="$SITE" BIN="$BIN" RELEASE="$RELEASE" LC_ALL=C "$SITE/run" `+chosen+` 2>&1`)
			if got.status != 0 {
				t.Errorf("site-lab ended with status %d:\n%s%s", got.status, got.stdout, got.stderr)
			}
			t.Log(strings.Join(regexp.MustCompile(`(?m)^took .*`).FindAllString(got.stdout, -1), "\n"))
			return got
		})
	})
}

// siteChecks lists the scripts that name the release in a line such as "# Slurm: 22.05 26.05".
func siteChecks(t *testing.T, release slurmRelease) (names []string) {
	paths, _ := filepath.Glob("site/*.sh")
	for _, path := range paths {
		script, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		releases := regexp.MustCompile(`(?m)^# Slurm: .*`).FindString(string(script))
		if !strings.Contains(releases, slurm22.name) && !strings.Contains(releases, slurm26.name) {
			t.Errorf(`%s would never run: it needs a line "# Slurm: " with %s, %s or both`, path, slurm22.name, slurm26.name)
		}
		if strings.Contains(releases, release.name) {
			names = append(names, strings.TrimSuffix(filepath.Base(path), ".sh"))
		}
	}
	return names
}
