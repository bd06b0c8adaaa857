package options

import (
	"slices"
	"strings"
	"testing"

	"glaunch/engine"
)

const roles = `# roles
0 lead %t 100%% '%t a'\ b "c d"
4,1-2 work %t \
   %o
* rest %o ''
`

// savedElsewhere gives a file as other editors would have written it.
func savedElsewhere(clean string) map[string]string {
	return map[string]string{
		"clean":      clean,
		"Windows":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"padded":     "\n\t" + strings.ReplaceAll(clean, "\n", " \u00a0\n  "),
		"old Mac":    strings.ReplaceAll(clean, "\n", "\r"),
		"unfinished": strings.TrimSuffix(clean, "\n"),
	}
}

func TestMultiProgCommands(t *testing.T) {
	want := []string{`lead|0|100%|%t a b|"c|d"`, "work|1|1", "work|2|2", "rest|3|", "work|4|0", "rest|5|"}
	for variant, content := range savedElsewhere(roles) {
		component := mustParse(t, "--multi-prog "+writeFile(t, content)+" extra").Components[0]
		if component.Request.Tasks != own(5) || !slices.Equal(component.Command, []string{"extra"}) {
			t.Errorf("%s: %+v tasks, appending %q", variant, component.Request.Tasks, component.Command)
		}
		for rank := range want {
			if got := strings.Join(component.MultiProg.Command(rank), "|"); got != want[rank] {
				t.Errorf("%s: rank %d runs %s, want %s", variant, rank, got, want[rank])
			}
		}
	}
}

func TestMultiProgAgainstTheTaskCount(t *testing.T) {
	component := mustParse(t, "SLURM_NTASKS=4 --multi-prog "+writeFile(t, "0, 2 a\n1 b\n")).Components[0]
	if err := component.MultiProg.Check(3); err != nil || component.Request.Tasks.Value != 4 {
		t.Errorf("%v, with %+v tasks", err, component.Request.Tasks)
	}
	wantError(t, "too few tasks", component.MultiProg.Check(2), "names rank 2")
	wantError(t, "too many tasks", component.MultiProg.Check(4), "no program for rank 3")
}

func TestBadMultiProgFiles(t *testing.T) {
	for content, want := range map[string]string{
		"# nothing\n":                     "names no program",
		"0-2 a\n2 b\n":                    "rank 2 is listed twice",
		"* a\n0 b\n":                      "line 2: the line for * must be the last",
		"0\n":                             "no program follows",
		"#!/bin/sh\necho hi\n":            "line 2: echo is not a list of ranks",
		"0-9999999999 a\n":                "not a list of ranks",
		"0 echo it's\n":                   "not closed",
		"\xff\xfe0\x00 \x00a\x00":         "UTF-16",
		"0 " + strings.Repeat("a", 2<<20): "longer than the limit",
	} {
		_, err := parseLine("--multi-prog " + writeFile(t, content))
		wantError(t, shown(content), err, want)
	}
}

func TestHostFiles(t *testing.T) {
	want := strings.Fields("n2 n01 n03 n7 n7 gpu-a n2")
	for variant, content := range savedElsewhere("# hosts\nn2, n[01, 03]\n\nn7*2 gpu-a # two\nn2\n") {
		if got := mustParse(t, "-m arbitrary -w "+writeFile(t, content)+" app").Components[0].Request.Hosts; !slices.Equal(got, want) {
			t.Errorf("%s: got %q", variant, got)
		}
	}
}

func TestBadHostFiles(t *testing.T) {
	for content, want := range map[string]string{
		"n1\nn2 slots=4\n":  "line 2: slots=4 is not a host",
		"n1:4\n":            "n1*4 to repeat",
		"n1*0\n":            "from 1 up",
		"*3\n":              "not a host",
		"n[1-2\n":           "never closed",
		"n[1-1000]*99999\n": "longer than the limit",
	} {
		_, err := parseLine("-F " + writeFile(t, content) + " app")
		wantError(t, shown(content), err, want)
	}
}

func FuzzMultiProg(f *testing.F) {
	f.Add(roles)
	f.Add("1,0 a\\\r\n")
	f.Fuzz(func(t *testing.T, content string) {
		var programs MultiProg
		if programs.read(strings.NewReader(content)) != nil || programs.Check(programs.impliedTasks()) != nil {
			return
		}
		for rank := range min(programs.impliedTasks(), 100) {
			if len(programs.Command(rank)) == 0 {
				t.Fatalf("rank %d has no program in a file that passed", rank)
			}
		}
	})
}

func FuzzHostFile(f *testing.F) {
	f.Add("n[1-3]*2, b # c\r\n\ufeffd")
	f.Fuzz(func(t *testing.T, content string) {
		hosts, err := readHostFile(strings.NewReader(content))
		if err != nil {
			return
		}
		unclean := func(host string) bool { return host == "" || strings.ContainsAny(host, " \t\r\n,#*") }
		if len(hosts) > engine.MaxTasks || slices.ContainsFunc(hosts, unclean) {
			t.Errorf("got %d hosts: %.20q", len(hosts), hosts)
		}
	})
}
