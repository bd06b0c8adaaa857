package farm

import (
	"slices"
	"strings"
	"testing"

	"glaunch/launcher/internal/streams"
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
		{"#", []string{"app", "{{}}", "{x}"}, []string{"app", "{#}", "{x}"}},
		{"./run", nil, []string{"./run"}},
	} {
		if got := (Item{7, c.line}).Command(c.template); !slices.Equal(got, c.want) {
			t.Errorf("%q in %q gives %q, want %q", c.line, c.template, got, c.want)
		}
	}
}

func fileOf(line, pattern string) string {
	return streams.ParsePattern(pattern).MapText(Item{7, line}.FileName).Expand(streams.Names{Job: "42"})
}

func TestFileName(t *testing.T) {
	for _, c := range []struct{ line, pattern, want string }{
		{"a", "%j/{}.{#}", "42/a.7"},
		{"5%j", "{}-%j", "5%j-42"},
		{`C:\in`, "{}-%j", `C:\in-42`},
		{"5%j", `\%j-{}`, "%j-5%j"},
		{"j", "%{}", "%j"},
		{"j", "%%{}", "%j"},
		{"a", "%3{#}j", "%37j"},
		{"a", "{#}", "7"},
		{"none", "{}", "none"},
		{"a", "none", "none"},
		{"a", "3", "3"},
	} {
		if got := fileOf(c.line, c.pattern); got != c.want {
			t.Errorf("%q in %q names %q, want %q", c.line, c.pattern, got, c.want)
		}
	}
}

func FuzzLineStaysLiteral(f *testing.F) {
	f.Add(`%t\{#}`, "out%4")
	f.Fuzz(func(t *testing.T, line, prefix string) {
		if strings.Contains(line+prefix, "\x00") {
			t.Skip("no list or command line holds a NUL")
		}
		if got := fileOf(line, prefix+"{}.log"); !strings.HasSuffix(got, line+".log") {
			t.Errorf("%q after %q names %q", line, prefix, got)
		}
		if got := (Item{1, line}).Command([]string{"{}"}); !slices.Equal(got, []string{line}) {
			t.Errorf("%q became %q", line, got)
		}
	})
}
