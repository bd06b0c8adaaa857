package handover

import (
	"strings"
	"testing"

	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
)

// pyxis maps its options to whether they need a value.
type pyxis map[string]bool

func (p pyxis) Option(name string) (known, needsValue bool) {
	needsValue, known = p[name]
	return known, needsValue
}

func (pyxis) Names() []string { return []string{"container-image"} }

func TestSrunGetsTheLineWithoutGlaunchsOptions(t *testing.T) {
	for line, want := range map[string]string{
		"--container-image x --stall 5 -lN2 app --report":        "srun --container-image=x -l -N2 app --report",
		"--container-writable --master-addr app":                 "srun --container-writable app",
		"--report --ntasks-per-n 2 -K --container-image=x -- -a": "srun --ntasks-per-n=2 -K --container-image=x -- -a",
		"--report -n1 : --container-image=x -n2 app":             "srun -n1 app : --container-image=x -n2 app",
		"--stall=5 --container-imaje=x app":                      "unknown option --container-imaje; did you mean --container-image?",
	} {
		site := pyxis{"container-image": true, "container-writable": false}
		invocation, err := options.ParseAtSite(strings.Fields(line), func(string) (string, bool) { return "", false }, site)
		var got string
		if err != nil {
			got = err.Error()
		} else {
			got = strings.Join(commandLine(step.NewRequest(invocation), func(_ int, part options.SrunPart) []string { return part.Options }), " ")
		}
		if got != want {
			t.Errorf("%s became %s", line, got)
		}
	}
}

func TestSrunsWordsGiveATasksEnd(t *testing.T) {
	for _, exit := range []protocol.TaskExit{{Status: 3 << 8}, {Status: 255 << 8}, {Status: 15}, {Status: 0x80 | 11}, {OutOfMemory: true}} {
		if got := exitOf(exit.Failure()); got != exit {
			t.Errorf("%s became %+v", exit.Failure(), got)
		}
	}
}
