package items

import (
	"slices"
	"testing"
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
