package farm

import (
	"slices"
	"strings"
	"testing"

	"glaunch/launcher/internal/farm/attempt"
	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/streams"
)

func filled(t testing.TB, options, line string) step.Request {
	invocation := parse(t, "--each LIST "+options+" app", "", func(name string) (string, bool) { return "in {}", name == "SLURM_WORKING_DIR" })
	return *attempt.NewFiller(invocation).Request(&attempt.Attempt{Request: new(attempt.NewRequest(invocation)), Item: items.Item{Number: 7, Line: line}, Try: 2})
}

func fileOf(t testing.TB, line, pattern string) string {
	return filled(t, "-o "+pattern, line).Components[0].Stdout.Among(8).File.Expand(streams.Names{Job: "42"})
}

func TestFileName(t *testing.T) {
	for _, c := range []struct{ line, pattern, want string }{
		{"a", "%j/{}.{#}", "42/a.7"}, {"5%j", "{}-%j", "5%j-42"}, {`C:\in`, "{}-%j", `C:\in-42`}, {"5%j", `\%j-{}`, "%j-5%j"},
		{"j", "%{}", "%j"}, {"j", "%%{}", "%j"}, {"a", "%3{#}j", "%37j"}, {"a", "{#}", "7"}, {"none", "{}", "none"}, {"a", "none", ""}, {"a", "3", ""},
	} {
		if got := fileOf(t, c.line, c.pattern); got != c.want {
			t.Errorf("%q in %q names %q, want %q", c.line, c.pattern, got, c.want)
		}
	}
}

func TestMarksInTheSurroundings(t *testing.T) {
	request := filled(t, "-D w/{} -J {#}{} --export=A={},B", "x,C=1")
	c := request.Components[0]
	if c.Dir != "w/x,C=1" || request.Name != "7x,C=1" || !slices.Equal(c.Export.Named, []string{"A=x,C=1", "B"}) ||
		!strings.HasSuffix(strings.Join(c.Variables, " "), "GLAUNCH_ITEM=7 GLAUNCH_ITEM_TRY=2 GLAUNCH_ITEM_LINE=x,C=1 SLURM_JOB_NAME=7x,C=1 A=x,C=1") {
		t.Errorf("got %+v", request)
	}
	if dir := filled(t, "", "x").Components[0].Dir; dir != "in {}" {
		t.Errorf("the inherited folder became %q", dir)
	}
}

func FuzzLineStaysLiteral(f *testing.F) {
	f.Add(`%t\{#}`, "out%4")
	f.Fuzz(func(t *testing.T, line, prefix string) {
		put := func(text string) string { return new(items.Marks).Fill(text, items.Item{Line: line}) }
		if got := streams.ParsePattern(prefix + "{}.log").MapText(put).Expand(streams.Names{}); !strings.HasSuffix(got, line+".log") {
			t.Errorf("%q after %q names %q", line, prefix, got)
		}
	})
}
