package items

import (
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func checkCommand(words []string, item Item) error {
	return new(Marks).Check(new(Marks).Guard(words), item)
}

// Each command prints the item between < and >.
func TestAnItemIsDataInAnInterpretersCodeOrIsRefused(t *testing.T) {
	commands := [][]string{
		{"awk", `BEGIN { print "<{}>" }`}, {"awk", "-v", "x=1", "-F", ",", `BEGIN { gsub(/"/, ""); x = x / 2; print "<{}>" }`},
		{"sh", "-c", `echo "$(awk 'BEGIN { print "<{}>" }')"`}, {"sh", "-c", `: | awk "BEGIN { x = $(echo 1); print \"<{}>\" }"`},
		{"sh", "-c", `echo x | sed 's/x/<{}>/'`}, {"sh", "-c", `echo x | sed -n -e 's,x,y,' -e "s|y|<{}>|p"`},
		{"perl", "-Mfeature=say", "-e", "1;", "-e", `say "<{}>"`}, {"perl", "-le", `$_ = "x"; s/x/<{}>/; print`},
	}
	pieces := rapid.SampledFrom([]string{"a", "1", " ", "'", `"`, `\`, "$x", "@x", ";", "/", "|", "#", "&", ")", "-", ","})
	rapid.Check(t, func(t *rapid.T) {
		item := Item{Line: strings.Join(rapid.SliceOfN(pieces, 1, 3).Draw(t, "item"), "")}
		words := rapid.SampledFrom(commands).Draw(t, "command")
		if checkCommand(words, item) != nil {
			return
		}
		command := new(Marks).Command(words, item)
		got, err := exec.Command(command[0], command[1:]...).CombinedOutput()
		if err != nil || string(got) != "<"+item.Line+">\n" {
			t.Fatalf("%q prints %q, %v", command, got, err)
		}
	})
}

func TestWhichItemsAnInterpretersCodeTakes(t *testing.T) {
	const free = ""
	for _, c := range []struct{ words, taken, refused string }{
		{"awk  $1 > {}  data", "-1.5e-3", "1-2"},
		{"gawk  -e  /{}/", "run-1", "a/b"},
		{`awk  /a/ { print $1 / 2, "{}" }`, "in/it's (1).csv", `a"b`},
		{`awk  # "` + "\n{ print {} }", "NF", "1; exit"},
		{"awk  -f  prog.awk  in/{}", `a"b`, free},
		{"awk  -fprog.awk  in/{}", `a"b`, free},
		{"perl  -Mlocale  in/{}.pl", `a"b`, free},
		{"sh  -c  sed <in/{} s/a/b/ | jq > out/{}", `a"b`, free},
		{"sh  -c  awk < data '$1 > {}'", "1", "1-2"},
		{"awk  -v  x={}  { print x }  in/{}", `a"b`, free},
		{"awk  {}  data", `{ print "a" }`, free},
		{"sed  -i  s/x/{}/  in/{}", "south pole", "a/b"},
		{"sed  --expression=s|x|{}|", "a/b", "a&b"},
		{"sed  -nf  prog.sed  in/{}", "a&b", free},
		{"jq  --arg  x  a{}  .{}", "name", "a|b"},
		{"python3  -W  ignore  -uc  print({})", "12", "exit(0)"},
		{"python3  -cprint('{}')", "a; b", "it's"},
		{"python3  -c  print(1)  in/{}", "it's", free},
		{"python3  run.py  -c  in/{}", "it's", free},
		{"env  A=1  Rscript  -e  library(x)  -e  f({})", "0.5", "q()"},
		{`julia  -t  4  --eval  f(A', "{}")`, "a b", "$x"},
		{"matlab  -nodisplay  -batch  f(A', {}, B')", "3", "a b"},
		{"matlab  -r  f('{}')", "a b", "it's"},
		{"bash  -c  cd x && n=$(python -c 'print({})')", "12", "exit(0)"},
		{"bash  -c  python -c \"print($(cat {}))\" # awk 'x{}'", "a b", free},
	} {
		words := strings.Split(c.words, "  ")
		if err := checkCommand(words, Item{Line: c.taken}); err != nil {
			t.Errorf("%q refuses %s: %v", words, c.taken, err)
		}
		if c.refused != free && checkCommand(words, Item{Line: c.refused}) == nil {
			t.Errorf("%q takes %s", words, c.refused)
		}
	}
}
