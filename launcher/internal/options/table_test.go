package options

import (
	"flag"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/options.md")

func TestTableHasAllOfSrun(t *testing.T) {
	rows := strings.Split(strings.TrimSpace(readFile(t, "testdata/srun-options.tsv")), "\n")[1:]
	for _, row := range rows {
		field := strings.Split(row, "\t")
		found, _ := findLong(field[0][2:])
		o := found.option
		if o == nil || "--"+o.name != field[0] && "--"+o.alias != field[0] {
			t.Errorf("%s is missing", field[0])
			continue
		}
		if field[1] != "" && findShort(field[1][1]).option != o {
			t.Errorf("%s is not %s", field[1], field[0])
		}
		if (o.value == "") != (field[2] == "none") || o.is(optional) != (field[2] == "optional") {
			t.Errorf("%s should have argument %q", field[0], field[2])
		}
		for name := range strings.FieldsFuncSeq(field[3], func(c rune) bool { return c == ',' }) {
			if !slices.Contains(o.variables, name) {
				t.Errorf("%s lacks %s", field[0], name)
			}
		}
		class := map[string]class{"step": stepClass, "daemon": slurmClass, "allocation": allocationClass}[field[4]]
		if found.class != class && o.id != optMPI {
			t.Errorf("%s should be of class %s", field[0], field[4])
		}
	}
}

func TestEachIDNamesOneOption(t *testing.T) {
	rows := map[id]int{}
	for o, class := range allOptions {
		if rows[o.id]++; o.id == 0 && !o.is(forPlugin) && class <= ownClass {
			t.Errorf("no rule can read --%s", o.name)
		}
	}
	for id := optAccelBind; id <= optX11; id++ {
		if rows[id] != 1 {
			t.Errorf("id %d has %d rows", id, rows[id])
		}
	}
}

func TestPublicSpellingsParse(t *testing.T) {
	for _, spelling := range spellings(t) {
		if invocation := mustParse(t, spelling+" app"); invocation.Unknown != nil || len(invocation.Components) == 0 {
			t.Errorf("%s gave no step: %v", spelling, invocation.Unknown)
		}
	}
}

func TestDocumentedKeywordsParse(t *testing.T) {
	for o := range allOptions {
		for word := range o.keywords() {
			word = strings.NewReplacer(":LIST", ":1,2", ":N", ":2", "=N", "=2", "fcyclic", "*:fcyclic").Replace(word)
			if invocation := mustParse(t, "--"+o.name+"="+word+" app"); len(invocation.NeedsSlurm) > 0 {
				t.Errorf("--%s=%s: %v", o.name, word, invocation.NeedsSlurm)
			}
		}
	}
}

func TestReplies(t *testing.T) {
	for line, want := range map[string]string{
		"-h":                         "-c, --cpus-per-task=N",
		"-n0 --help --nonsense":      "--dry-run[=FORM]",
		"--usage":                    "-A|--account=NAME",
		"--cpu_bind=v,help":          "mask_cpu:LIST",
		"--mem-bind help":            "prefer",
		"--hint=HELP":                "nomultithread",
		"-m help":                    "plane=N",
		"--gres=help":                "gpu:TYPE:N",
		"--autocomplete=--ntasks-pe": "--ntasks-per-node=\n--ntasks-per-socket=\n",
		"--autocomplete=zzz":         "\n",
	} {
		if reply := mustParse(t, line).Reply; !strings.Contains(reply, want) {
			t.Errorf("%s lacks %q:\n%s", line, want, reply)
		}
	}
	if !mustParse(t, "-V").Version || mustParse(t, "app --version").Version {
		t.Error("--version counts only before the command")
	}
}

func TestHelpFitsATerminal(t *testing.T) {
	lines := strings.Split(help(), "\n")
	if len(lines) > 80 {
		t.Errorf("--help has %d lines", len(lines))
	}
	for _, line := range append(lines, strings.Split(usage(), "\n")...) {
		if len(line) > helpWidth {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestManualIsCurrent(t *testing.T) {
	const path = "../../../docs/options.md"
	if *update {
		if err := os.WriteFile(path, []byte(Manual()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if readFile(t, path) != Manual() {
		t.Error("docs/options.md is stale; run go test ./launcher/internal/options -update")
	}
}

func TestManPageHasEveryOptionAndNoStrayRequest(t *testing.T) {
	page := ManPage()
	for o := range allOptions {
		if !strings.Contains(page, `\fB`+troff(o.spelling())+`\fR`) {
			t.Errorf("the page lacks --%s", o.name)
		}
	}
	requests := strings.Fields(".TH .nh .ad .SH .SS .TP .PP .IP .RS .RE .EX .EE")
	for line := range strings.Lines(page) {
		if strings.ContainsAny(line[:1], ".'\n") && !slices.Contains(requests, strings.TrimSpace(line[:min(3, len(line))])) || strings.Contains(line, "`") {
			t.Errorf("troff would misread %q", line)
		}
	}
}

func TestBashCompletes(t *testing.T) {
	const driver = `source "$1"; COMP_LINE=$2; COMP_POINT=${#2}; _glaunch; echo "${COMPREPLY[*]}"`
	script := writeFile(t, BashCompletion())
	for line, want := range map[string]string{
		"glaunch --exa":                 "--exact",
		"glaunch -n 2 --cpus-per-t":     "--cpus-per-task=",
		"glaunch --cpu_bind=map":        "map_cpu: map_ldom:",
		"glaunch -l -m cy":              "cyclic",
		"glaunch --open-mode=":          "truncate append",
		"glaunch -n 2 _glaunch_o":       "_glaunch_offer",
		"glaunch -o ":                   "",
		"glaunch -n 2 --exact app --ex": "",
	} {
		got, err := exec.Command("bash", "-c", driver, "bash", script, line).CombinedOutput()
		if err != nil || strings.TrimSpace(string(got)) != want {
			t.Errorf("%q completes to %q (%v), want %q", line, got, err, want)
		}
	}
}
