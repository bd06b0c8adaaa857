package items

import (
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"glaunch/launcher/internal/options"
)

// filled reads a table, and fills the marks with each row.
func filled(t testing.TB, literal bool, table, marks string) (rows string, ids []ID, err error) {
	all, err := read(t, options.Farm{Table: true, Literal: literal}, table, marks)
	for _, item := range all {
		rows, ids = rows+new(FindMarks(true, []string{marks})).Fill(marks, item)+"/", append(ids, item.ID)
	}
	return rows, ids, err
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	const marks = "{name}:{learning_rate}"
	// Job logs of version 2 have these texts.
	want := []ID{Hash(`learningrate=0.1 name="a b" note=x`), Hash("name=c,d;e note=y")}
	for name, table := range map[string]string{
		"clean":          "name,learning_rate,note\na b,0.1,x\n\"c,d;e\",,y\n",
		"no last end":    "name,learning_rate,note\na b,0.1,x\n\"c,d;e\",,y",
		"windows":        "\ufeffname,learning_rate,note\r\na b,0.1,x\r\n\"c,d;e\",,y\r\n",
		"old mac":        "name,learning_rate,note\ra b,0.1,x\r\"c,d;e\",,y\r",
		"semicolons":     "sep=;\nname;learning_rate;note\na b;0.1;x\n\"c,d;e\";;y\n",
		"tabs":           "name\tlearning_rate\tnote\na b\t0.1\tx\nc,d;e\t\ty\n",
		"bars":           "name|learning_rate|note\na b|0.1|x\nc,d;e||y\n",
		"all quoted":     "\ufeff\"name\",\"learning_rate\",\"note\"\n\"a b\",\"0.1\",\"x\"\n\"c,d;e\",\"\",\"y\"\n",
		"title":          "Runs, by name\nthe 5\" ones;;\n\n,,\nname,learning_rate,note\na b,0.1,x\n\"c,d;e\",,y\n",
		"empty rows":     "name,learning_rate,note\n\n,,\na b,0.1,x\n  \n\"c,d;e\",,y\n,,\n,,\n",
		"case and space": " NAME , Learning Rate,Note\u00a0\n a b , 0.1, x\n \"c,d;e\", , y\n",
		"padded":         ",name,learning_rate,note,,\n,a b,0.1,x,,\n,\"c,d;e\",,y,,\n",
		"reordered":      "note,learning_rate,name\nx,0.1,a b\ny,,\"c,d;e\"\n",
		"joined files":   "name,learning_rate,note\na b,0.1,x\n\ufeffname,learning_rate,note\n\"c,d;e\",,y\n",
		"joined anyhow":  "name,learning_rate,note\na b,0.1,x\nNote,Name,learning_rate\ny,\"c,d;e\",\n",
		"spaces":         "name    learning_rate note\n  \"a b\"   0.1 x \nc,d;e \"\"  y\n",
		"remarks":        "# name,learning_rate\nname,learning_rate,note\n# a,\"b\na b,0.1,x\n\"# one, two\",,\n#,,\n\"c,d;e\",,y\n",
		"numpy":          "# name,learning_rate,note\na b,0.1,x\n\"c,d;e\",,y\n",
		"numpy's spaces": "# name learning_rate note\n\"a b\" 0.1 x\nc,d;e \"\" y\n",
		"bed":            "#name\tlearning_rate\tnote\na b\t0.1\tx\nc,d;e\t\ty\n",
		"row names":      "\"name\" \"learning_rate\" \"note\"\n\"r1\" \"a b\" 0.1 \"x\"\n\"r2\" \"c,d;e\" \"\" \"y\"\n",
		"bare row names": "name\tlearning_rate\tnote\n1\ta b\t0.1\tx\n2\tc,d;e\t\ty\n",
		"sections":       "[Header],,\na,b,c\n[Data],,\nname,learning_rate,note\na b,0.1,x\n\"c,d;e\",,y\n,,\n[More],,\n\"1,2\n",
	} {
		if got, ids, err := filled(t, false, table, marks); got != "a b:0.1/c,d;e:/" || !slices.Equal(ids, want) {
			t.Errorf("%s gives %s, %v", name, got, err)
		}
	}
}

func TestColumnsAndCuts(t *testing.T) {
	if got, _, err := filled(t, false, "No.,in,n,N\n7,d/a.b,1,2\n", "{No.} {in.} {in/} {in:dir} {n}{N}"); got != "7 d/a a.b d 12/" {
		t.Errorf("got %s, %v", got, err)
	}
	_, first, _ := filled(t, false, "n,N\n1,2\n", "{n}")
	if _, swapped, _ := filled(t, false, "N,n\n1,2\n", "{n}"); reflect.DeepEqual(first, swapped) {
		t.Error("n=1 N=2 is the same item as N=1 n=2")
	}
}

func TestDoubtfulRowsAreRefusedUnlessLiteral(t *testing.T) {
	for _, c := range [][3]string{
		{"a,b\nx,1\n#y,secret\n", "line 3 starts with #", "x/#y/"},
		{"b,a\nx,1\nGrand Total,1\n", "line 3 looks like a row of totals", "1/1/"},
		{"c,b,a\n,TOTAL:,1\n", "line 2 looks like a row of totals", "1/"},
		{"a;b\n0,5;secret\n", "line 2 has 0,5 for {a}", "0,5/"},
		{"a\tb\n-1.234,5E-3\tx\n", "line 2 has -1.234,5E-3", "-1.234,5E-3/"},
		{"a,b\n\"1,000\",x\n", "thousands", "1,000/"},
		{"a,b\n1,2\na,secret\n", "line 3 looks like a header", "1/a/"},
		{"|a|b|\n|:--|--|\n|1|2|\n", "line 2 looks like a rule", ":--/1/"},
		{"a,b,c\n(s),-,[kg]\n1,2,3\n", "row of units", "(s)/1/"},
		{"a,b\n1,2\n[More],\n", "line 3 looks like the start of a section", "1/[More]/"},
	} {
		_, _, err := filled(t, false, c[0], "{a}")
		if err == nil || !strings.Contains(err.Error(), c[1]) || !strings.Contains(err.Error(), "--literal") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gives %v, want %q", c[0], err, c[1])
		}
		if got, _, err := filled(t, true, c[0], "{a}"); got != c[2] {
			t.Errorf("%q with --literal gives %q, %v", c[0], got, err)
		}
	}
	if got, _, err := filled(t, false, "a;b\n1,2,3;0,5\nsum;total\n", "{a}"); got != "1,2,3/sum/" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestBadTables(t *testing.T) {
	for table, want := range map[string]string{
		"1,secret\na,b\n2,y\n":          "line 1 looks like a row, but stands above the header on line 2",
		"x,secret,\na,b,c\n":            "line 1 looks like a row",
		"x\na\n":                        "line 1 looks like a row",
		"x,secret\n":                    "there is no column {a}",
		"a,b\nx,0,5\n":                  "line 2 has 3 cells",
		"\"a\" \"b\"\n\"1\" 1 2\n3 4\n": "line 3 has 1 cell",
	} {
		if _, _, err := filled(t, false, table, "{a}"); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gives %v, want %q", table, err, want)
		}
	}
}

func TestOnlyNamedCellsAreShown(t *testing.T) {
	all, _ := read(t, options.Farm{Table: true}, "name,password\na,secret\n", "{name}")
	if shown := all[0].Label() + string(new(Row{Item: all[0]}).AppendTo(nil)); strings.Contains(shown, "secret") || !strings.Contains(shown, "name=a") {
		t.Error(shown)
	}
}

func FuzzTable(f *testing.F) {
	f.Add("title\n\"a\";b\n1;\"x\ny\"\n")
	f.Add("# \n#\n\"a\"\n\"1\",\"\"\n")
	f.Fuzz(func(t *testing.T, table string) {
		found, err := findLayout(func() io.Reader { return strings.NewReader(table) }, []string{"a"}, false)
		if err != nil {
			return
		}
		for item, err := range found.items(strings.NewReader(table)) {
			if err == nil && (item.Line == "" || len(item.Values) != 1) {
				t.Errorf("%+v is no row", item)
			}
		}
	})
}
