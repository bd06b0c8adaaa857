package farm

import (
	"slices"
	"strings"
	"testing"

	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/streams"
)

func TestCommand(t *testing.T) {
	for _, c := range []struct {
		line           string
		template, want []string
	}{
		{"a b", []string{"app"}, []string{"app", "a b"}},
		{"a", []string{"app", "{#}"}, []string{"app", "7", "a"}},
		{"a", []string{"app", "{}", "-o{}.{#}.{}"}, []string{"app", "a", "-oa.7.a"}},
		{"{#}{}$(x)", []string{"app", "{}{#}"}, []string{"app", "{#}{}$(x)7"}},
		{"#", []string{"app", "{{}}", "{x}", "}}{", "{x:stem}"}, []string{"app", "{#}", "{x}", "}}{", "{x:stem}"}},
		{"d/a.1.csv", []string{"app", "{:dir}", "{:base}", "{:stem}"}, []string{"app", "d", "a.1.csv", "a.1"}},
		{"./run", nil, []string{"./run"}},
	} {
		if got := new(Marks).Command(c.template, Item{Number: 7, Line: c.line}); !slices.Equal(got, c.want) {
			t.Errorf("%q in %q gives %q, want %q", c.line, c.template, got, c.want)
		}
	}
}

func TestCuts(t *testing.T) {
	for path, want := range map[string]string{
		"a": ". a a", "/a.b": "/ a.b a", "x/../y//.rc": "x/../y .rc .rc", "d.e/f/": "d.e f f", "/": "/ / /", "..": ". .. ..",
	} {
		if got := new(Marks).Fill("{:dir} {:base} {:stem}", Item{Line: path}); got != want {
			t.Errorf("%q gives %q, want %q", path, got, want)
		}
	}
}

func filled(t testing.TB, options, line string) step.Request {
	invocation := parse(t, "--each LIST "+options+" app", "", func(name string) (string, bool) { return "in {}", name == "SLURM_WORKING_DIR" })
	return newFiller(invocation).fill(newItemRequest(invocation), Item{Number: 7, Line: line}, 2)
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
		!strings.HasSuffix(strings.Join(c.Variables, " "), "GLAUNCH_ITEM=7 GLAUNCH_ITEM_TRY=2 GLAUNCH_ITEM_LINE=x,C=1 SLURM_JOB_NAME=7x,C=1") {
		t.Errorf("got %+v", request)
	}
	if dir := filled(t, "", "x").Components[0].Dir; dir != "in {}" {
		t.Errorf("the inherited folder became %q", dir)
	}
}

func FuzzLineStaysLiteral(f *testing.F) {
	f.Add(`%t\{#}`, "out%4")
	f.Fuzz(func(t *testing.T, line, prefix string) {
		put := func(text string) string { return new(Marks).Fill(text, Item{Line: line}) }
		if got := streams.ParsePattern(prefix + "{}.log").MapText(put).Expand(streams.Names{}); !strings.HasSuffix(got, line+".log") {
			t.Errorf("%q after %q names %q", line, prefix, got)
		}
	})
}
