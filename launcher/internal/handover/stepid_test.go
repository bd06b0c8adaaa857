package handover

import (
	"strings"
	"testing"
)

func TestFileNamesGetTheLedgersID(t *testing.T) {
	for _, c := range [][3]string{
		{"-o a.%J app a.%J", "a.%J", "-o a.%j.7 app a.%J"},
		{"-lo%3s-%t app", "%3s-%t", "-lo007-%t app"},
		{"--out=%4J app", "%4J", "--out=%4j.7 app"},
		{"app", "%s", "--output=./7 app"},
		{"-o %%s%j app", "%%s%j", "-o %%s%j app"},
		{`-o \%s app`, `\%s`, `-o \%s app`},
	} {
		if got := strings.Join(withStepInName(strings.Fields(c[0]), "--output=", c[1], 7), " "); got != c[2] {
			t.Errorf("%s gave %s, want %s", c[0], got, c[2])
		}
	}
}
