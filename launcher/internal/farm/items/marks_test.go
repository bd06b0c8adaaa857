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
		{"d.e/a.1.csv", []string{"app", "{.}", "{/}", "{//}", "{/.}", "{1}", "{1/.}"}, []string{"app", "d.e/a.1", "a.1.csv", "d.e", "a.1", "d.e/a.1.csv", "a.1"}},
		{"a", []string{"app", "${1}${#}${x:-{}}", "[0-9]{4}"}, []string{"app", "${1}${#}${x:-a}", "[0-9]{4}"}},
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

func TestATablesBraces(t *testing.T) {
	for text, want := range map[string]string{
		"${a}{a}": "${a}1", "${{a}}": "${a}", "{{{a}}}": "{1}", "${b:-${c:-{a}}}": "${b:-${c:-1}}", "{{ ${a}}}": "{ ${a}}",
	} {
		marks := FindMarks(true, []string{text})
		if got := marks.Fill(text, Item{Values: []string{"1"}}); got != want || len(marks.Columns) > 1 {
			t.Errorf("%s gives %s with the columns %q, want %s", text, got, marks.Columns, want)
		}
	}
}

func TestOnlyOptionsLoseAPointZero(t *testing.T) {
	marks, item := Marks{Table: true, Columns: []string{"a", "b"}}, Item{Values: []string{"2.0", "v1.0"}}
	if got := marks.FillOptions([]string{"{a}G", "{b}"}, item); !slices.Equal(got, []string{"2G", "v1.0"}) || marks.Fill("{a}", item) != "2.0" {
		t.Errorf("got %q", got)
	}
}

func TestForeignMarks(t *testing.T) {
	for text, refused := range map[string]bool{
		"{2}": true, "{1}_{2}": true, "x{2.}": true, "gpu={%}": true, "{=s/a/b/=}": true, "{..}": true,
		"{}": false, "{1}": false, "[a-z]{2}": false, "${2}": false, "{a,b}": false, "{1..3}": false, "'{0}'": false,
	} {
		if err := RefuseForeignMarks([]string{text}); (err != nil) != refused {
			t.Errorf("%s gives %v", text, err)
		}
	}
}
