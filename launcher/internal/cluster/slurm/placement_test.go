package slurm

import "testing"

func TestOnlyASiteThatSetsNoAffinityAtAllIsUnconfined(t *testing.T) {
	for config, want := range map[string]bool{
		"":                           false,
		"TaskPlugin = task/affinity": false,
		"TaskPlugin = task/cgroup\nConstrainCores = yes": false,
		"TaskPlugin = task/cgroup\nConstrainCores = no":  true,
		"TaskPlugin = (null)\nConstrainCores = yes":      true,
		"TaskPlugin = task/none":                         true,
	} {
		if got := parseSite(config).Placement.Unconfined; got != want {
			t.Errorf("%q gives %v", config, got)
		}
	}
}
