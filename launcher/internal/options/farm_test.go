package options

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func parseFarm(line string, variables ...string) (*Invocation, error) {
	return Parse(strings.Fields(line), func(name string) (string, bool) {
		for _, variable := range variables {
			if value, found := strings.CutPrefix(variable, name+"="); found {
				return value, true
			}
		}
		return "", false
	})
}

func TestFarmOptions(t *testing.T) {
	got, err := parseFarm("--table t.csv --halt=5% --drain=usr1 --shard=2/3 app")
	want := Farm{List: "t.csv", Table: true, Halt: Halt{5, true}, Drain: syscall.SIGUSR1, Shard: Shard{2, 3}}
	if err != nil || got.Step.Farm != want {
		t.Errorf("got %+v, %v", got, err)
	}
	for line, want := range map[string]string{
		"--each a --table b app": "cannot be used together", "--halt=1 app": "add --each", "--each a --halt=0 app": "from 1 up",
		"--each a --halt=101% app": "to 100%", "--each a --drain=KILL app": "give USR1", "--each a --shard=3/3 app": "from 0 to N-1",
		"--each a --shard app": "no job array", "--table a --pty app": "cannot be used together", "--table a -c x -n {n} app": "-c x",
	} {
		if _, err := parseFarm(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", line, err, want)
		}
	}
}

func TestBareShardIsThePlaceInTheArray(t *testing.T) {
	for array, want := range map[string]Shard{
		"ID=0 COUNT=4 MIN=0 MAX=3": {0, 4}, "ID=4 COUNT=4 MIN=1 MAX=4": {3, 4}, "ID=20 COUNT=3 MIN=10 MAX=30 STEP=10": {1, 3},
		"ID=2 COUNT=3 MIN=1 MAX=7": {},
	} {
		variables := strings.Fields(strings.ReplaceAll(" "+array, " ", " SLURM_ARRAY_TASK_"))
		got, err := parseFarm("--each a --shard app", variables...)
		if (err != nil) != (want == Shard{}) || err == nil && got.Step.Farm.Shard != want {
			t.Errorf("%s gives %+v, %v", array, got, err)
		}
	}
}

func TestOpenValuesAreReadForEachItem(t *testing.T) {
	base, err := parseFarm("--table t -n {n} -t {limit} -m arbitrary -w {hosts} -D {dir} a {x} : -c{c} b")
	if err != nil {
		t.Fatal(err)
	}
	if got := base.Template; !slices.Equal(got.Open, []string{"{n}", "{limit}", "{hosts}", "{c}"}) || !slices.Equal(got.Texts, []string{"a", "{x}", "{dir}", "b"}) {
		t.Fatalf("got %+v", got)
	}
	for range 2 {
		item, err := base.Template.Fill([]string{"2", "3", "n1,n1", "4"})
		if err != nil || item.Components[0].Request.Tasks.Value != 2 || item.Step.TimeLimit != 3*time.Minute || item.Components[1].Request.CPUsPerTask.Value != 4 {
			t.Errorf("got %+v, %v", item, err)
		}
	}
	if _, err := base.Template.Fill([]string{"2 -O", "3", "n1", "4"}); err == nil || !strings.Contains(err.Error(), `-n "2 -O"`) {
		t.Errorf("a bad value gives %v", err)
	}
}
