package handover

import "testing"

func TestFileNamesGetTheLedgersID(t *testing.T) {
	for name, want := range map[string]string{"a.%J": "a.%j.7", "%3s-%t": "007-%t", "%4J": "%4j.7", "%s": "./7", "%%s%j": "%%s%j", `\%s`: `\%s`} {
		if got := withStepInName(name, 7); got != want {
			t.Errorf("%s gave %s, want %s", name, got, want)
		}
	}
}
