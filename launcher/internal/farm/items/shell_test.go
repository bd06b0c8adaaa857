package items

import (
	"cmp"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Each text prints the item between < and >.
var printingTexts = []string{
	`printf '<%s>' {}`, `printf '<%s>' "{}"`, `printf '<%s>' '{}'`, `printf %s '<'{}">"`, `printf %s "<$(printf '%s>' {})"`,
	`printf %s "<$(printf %s "{}>")"`, "x=`printf '%s>' '{}'`; printf '<%s' \"$x\"", `x={}; printf '<%s>' "$x"`, `printf '<%s>' "${none:-{}}"`,
	"# don't\nprintf '<%s>' {} # it's {}", `e=; printf '<%s>' $e{}`, `printf '<%s>' {}>/dev/stdout`, `: \' "\"" a#'b'; (printf '<%s>' {})`,
	`: $((1<<2)); sh -c 'printf "<%s>" "$1"' - {}`,
}

func TestAnItemIsDataInAShellsText(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "1", " ", "'", `"`, `\`, "$x", "$(echo x)", "`echo x`", ";", "*", "~", "#", "\n", ")", "{}", "é", "&"})
	rapid.Check(t, func(t *rapid.T) {
		item := Item{Line: strings.Join(rapid.SliceOfN(pieces, 0, 5).Draw(t, "item"), "")}
		words := []string{rapid.SampledFrom([]string{"sh", "bash"}).Draw(t, "shell"), "-ec", rapid.SampledFrom(printingTexts).Draw(t, "text")}
		command := new(Marks).Command(words, item)
		got, err := exec.Command(command[0], command[1:]...).CombinedOutput()
		if err := cmp.Or(err, checkCommand(words, item)); err != nil || string(got) != "<"+item.Line+">" {
			t.Fatalf("%q prints %q, %v", command, got, err)
		}
	})
}

func TestTheShellsTextIsFound(t *testing.T) {
	for line, quoted := range map[string]bool{
		"/bin/bash -lc x{}": true, "env A=1 bash -o pipefail -c -e x{}": true, "apptainer exec i.sif sh -euo pipefail -c x{}": true,
		"bash --login -c -- x{}": true, "bash -c {}": false, "bash script.sh -c x{}": false, "sh -c true x{}": false, "grep -c x{}": false,
	} {
		got := strings.Join(new(Marks).Command(strings.Fields(line), Item{Line: "a b"}), " ")
		if strings.Contains(got, "'a b'") != quoted {
			t.Errorf("%s gives %s", line, got)
		}
	}
}

func TestWhatCannotBeQuotedMustBePlain(t *testing.T) {
	for _, words := range [][]string{
		{"sh", "-c", "echo $(({} + 1))"}, {"sh", "-c", "cat <<E\n{}\nE"}, {"sh", "-c", "eval echo {}"}, {"sh", "-c", `cd / && bash -c "echo {}"`},
		{"sh", "-c", `echo \{}`}, {"sh", "-c", "ssh host ls '{}'"}, {"tcsh", "-fc", "echo {}"}, {"python3.11", "-c", "print('{}')"}, {"ssh", "host", "ls", "{}"},
	} {
		marks, plain := new(Marks), Item{Line: "12"}
		if checkCommand(words, Item{Line: "a'; b"}) == nil {
			t.Errorf("%q takes code", words)
		}
		if err := checkCommand(words, plain); err != nil || !slices.Equal(marks.Command(words, plain), marks.FillAll(words, plain)) {
			t.Errorf("%q does not take a number as it is: %v", words, err)
		}
	}
}
