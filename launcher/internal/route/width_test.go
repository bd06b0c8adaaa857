package route

import (
	"fmt"
	"strings"
	"testing"

	"glaunch/launcher/internal/cluster/allocation"
	"glaunch/launcher/internal/options"
)

func TestOnlyAStepThatIsTooWideGoesToSlurm(t *testing.T) {
	job, err := allocation.Described("nodes=3000,cores=1")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ widest, line, want string }{
		{"", "-N1024", "[] <nil>"},
		{"", "-N2049", "it has 2049 nodes"},
		{"", "-n3000", "it has 3000 nodes"},
		{"", "-N2049 --each list", "[] <nil>"},
		{"", "-N4000", "[] <nil>"},
		{"2", "-N3", "at most 2 (GLAUNCH_WIDEST_STEP)"},
		{"many", "-N1", "give a number"},
	} {
		call := Call{Env: envOf(widthVariable + "=" + c.widest)}
		if call.Invocation, err = options.Parse(strings.Fields(c.line+" true"), call.Env); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintln(call.widthReasons(&job)); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.line, got, c.want)
		}
	}
}
