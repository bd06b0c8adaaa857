package slurm

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var updateManual = flag.Bool("update", false, "rewrite the tables of docs/site-settings.md")

func TestEveryRecordedKeyIsInTheTableOnce(t *testing.T) {
	paths, _ := filepath.Glob("testdata/config-*.txt")
	for _, path := range paths {
		c := parseConfig(recordedConfig(t, path) + "\nNewKey[1] = 1")
		if unknown := unknownKeys(c); len(c) < 150 || !slices.Equal(unknown, []string{"NewKey"}) {
			t.Errorf("%s has %d keys, of which these are unknown: %v", path, len(c), unknown)
		}
	}
	seen := map[string]bool{}
	for _, s := range settings() {
		for key := range strings.FieldsSeq(s.keys) {
			if seen[key] {
				t.Errorf("%s is listed twice", key)
			}
			seen[key] = true
		}
	}
}

func settingsManual() string {
	sections := [...]string{
		applied:    "## Applied to each step\n\n| Setting | Effect |\n|---|---|\n",
		inherited:  "## Inherited from the agents' step\n\n| Setting | Effect |\n|---|---|\n",
		handedOver: "## Handing steps over\n\n| Setting | When | Because it |\n|---|---|---|\n",
		irrelevant: "## Without effect on a task\n\nThe other keys concern:\n\n",
	}
	for _, s := range settings() {
		keys := "`" + strings.Join(strings.Fields(s.keys), "`, `") + "`"
		switch s.treatment {
		case handedOver:
			sections[s.treatment] += fmt.Sprintf("| %s | %s | %s |\n", keys, s.manual, s.because)
		case irrelevant:
			sections[s.treatment] += "- " + s.manual + "\n"
		default:
			sections[s.treatment] += fmt.Sprintf("| %s | %s |\n", keys, s.manual)
		}
	}
	return strings.Join(sections[:], "\n")
}

func TestSettingsManualIsCurrent(t *testing.T) {
	const path = "../../../../docs/site-settings.md"
	const marker = "<!-- The rest is made from slurm/settings.go by: go test ./launcher/internal/cluster/slurm -update -->\n\n"
	page := recordedConfig(t, path)
	introduction, _, _ := strings.Cut(page, marker)
	want := introduction + marker + settingsManual()
	if *updateManual {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if page != want {
		t.Error("docs/site-settings.md is stale; run go test ./launcher/internal/cluster/slurm -update")
	}
}
