package vm

// This file runs the scripts of site/ as an ordinary user, on a Slurm that confines jobs with cgroups.
// The cluster is emulated and slow to boot, so all the checks for one release share it.

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"glaunch/test/harness"
)

const siteLimit = 15 * time.Minute

func TestConfined(t *testing.T) {
	needVM(t)
	harness.ForEachRelease(t, harness.OldestAndNewest, func(t *testing.T, release harness.Release) {
		harness.ChecksTogether(t, siteChecks(t, release), func(chosen string) harness.Result {
			got := release.Run(t, siteLimit, nil,
				`./site-lab -N 2 env LAB="$LAB" SITE="$SITE" BIN="$BIN" RELEASE="$RELEASE" LC_ALL=C "$SITE/run" `+chosen+` 2>&1`)
			if got.Status != 0 {
				t.Errorf("site-lab ended with status %d:\n%s%s", got.Status, got.Stdout, got.Stderr)
			}
			t.Log(strings.Join(regexp.MustCompile(`(?m)^took .*`).FindAllString(got.Stdout, -1), "\n"))
			return got
		})
	})
}

// siteChecks lists the scripts that name the release in a line such as "# Slurm: 22.05 26.05".
func siteChecks(t *testing.T, release harness.Release) (names []string) {
	paths, _ := filepath.Glob("site/*.sh")
	for _, path := range paths {
		script, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		releases := regexp.MustCompile(`(?m)^# Slurm: .*`).FindString(string(script))
		if !strings.Contains(releases, harness.Slurm22.Name) && !strings.Contains(releases, harness.Slurm26.Name) {
			t.Errorf(`%s would never run: it needs a line "# Slurm: " with %s, %s or both`, path, harness.Slurm22.Name, harness.Slurm26.Name)
		}
		if strings.Contains(releases, release.Name) {
			names = append(names, strings.TrimSuffix(filepath.Base(path), ".sh"))
		}
	}
	return names
}
