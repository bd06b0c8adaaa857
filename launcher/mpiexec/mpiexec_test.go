package mpiexec

import (
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"glaunch/launcher/internal/cluster/allocation"
)

// translate returns glaunch's arguments for a job of two nodes, each with two sockets of two cores.
func translate(t *testing.T, arguments string) (string, error) {
	t.Helper()
	job, err := allocation.Described("nodes=2,sockets=2,cores=2")
	if err != nil {
		t.Fatal(err)
	}
	line, err := parse(strings.Fields(arguments), func(name string) (string, bool) {
		value, isSet := map[string]string{"SLURMD_NODENAME": "n1"}[name]
		return value, isSet
	})
	if err != nil {
		return "", err
	}
	if err := line.useJobsNames(job.Nodes); err != nil {
		return "", err
	}
	step, err := line.plainStep("--exact")
	if line.needsTopology() {
		step, err = line.mappedStep(job.Nodes)
	}
	return strings.Join(step, " "), err
}

func writeFiles(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTranslation(t *testing.T) {
	writeFiles(t, map[string]string{
		"hosts": "\xef\xbb\xbfn2 slots=2\r\n\r\n# spare\r\n n1:1 # last\r\n",
		"ranks": "rank 1=n2 slot=1:0\nrank 0=+n0 slot=2\n",
		"apps":  "-n 1 a\n-n 2 \\\n b\n",
	})
	for arguments, want := range map[string]string{
		"-np 2 app":                            "--ntasks=2 --distribution=block,pack --exact",
		"-n 3 -ppn 2 app":                      "--ntasks-per-node=2 --nodes=2",
		"-n 3 --map-by=node app":               "--distribution=cyclic",
		"-n 4 -f hosts app":                    "--nodelist=n2,n2,n1,n2 ",
		"-f hosts -map-by node app":            "--nodelist=n2,n1,n2 ",
		"-f hosts -n 2 a : -n 1 b":             "a : --ntasks=1 --distribution=arbitrary --nodelist=n1 ",
		"-configfile apps":                     "a : --ntasks=2 ",
		"-H N2.lab.example,n1 app":             "--nodelist=n2,n1 ",
		"-nolocal -f hosts app":                "--nodelist=n2,n2 ",
		"-nolocal -n 1 app":                    "--exclude=n1",
		"-nolocal -pernode app":                "--nodelist=n2 ",
		"--stdin none app":                     "--input=none",
		"-disable-auto-cleanup app":            "--kill-on-bad-exit=0",
		"-genvlist A,B a : -envnone b":         "--export=A,B a : --distribution=block --exact --input=0 --export=NONE b",
		"-outfile-pattern /o.%r.%h%% app":      "--output=/o.%t.%N%% --error=all",
		"-gpus-per-proc 2 -membind bind:1 app": "--gpus-per-task=2 --mem-bind=mask_mem:0x2",
		"-bynode -cpus-per-rank 2 app":         "--distribution=cyclic --exact --input=0 --export=ALL --cpus-per-task=2",
		"-bind-to user:3,1 app":                "--cpu-bind=map_cpu:3,1",
		"--pmixmca gds hash app":               "env PMIX_MCA_gds=hash app",
		"--prefix /opt app":                    "LD_LIBRARY_PATH=/opt/lib app",
		"--output tag --display bind app":      "--cpu-bind=verbose --label",
		"-timeout 61 app":                      "--time=1:01",
		"-genv A 1,2 -x B=2 app -n":            "env A=1,2 B=2 app -n",
		"-bind-to socket app":                  "--cpu-bind=sockets",
		"-n 3 -map-by socket app":              "--cpu-bind=mask_cpu:0x3,0xC,0x3",
		"-n 2 -map-by ppr:1:node:PE=2 app":     "--cpus-per-task=2",
		"-rankfile ranks app":                  "--nodelist=n1,n2 --exact --input=0 --export=ALL --cpu-bind=mask_cpu:0x4 ",
	} {
		got, err := translate(t, arguments)
		if err != nil || !strings.Contains(got, want) {
			t.Errorf("%s: got %q, %v; want %q in it", arguments, got, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	writeFiles(t, map[string]string{
		"hosts": "n2 slots=2\n", "bad-hosts": "n1 cores=4\n", "beyond": "rank 0=n1 slot=0:4\n",
		"ranks": "rank 0=n1 slot=0\n", "gap": "rank 0=n1 slot=0\nrank 2=n1 slot=1\n",
	})
	for arguments, want := range map[string]string{
		"-n two app":               "-n needs a positive whole number, not 'two'",
		"-n 2":                     "no program to run",
		"-n 1 app :":               "no program to run",
		"-genv A":                  "-genv needs a name and a value",
		"-x 1=2 app":               "-x needs a variable's name",
		"-host n1:0 app":           "the host 'n1:0'",
		"-host n1:99999999 app":    "10000 ranks at most",
		"-f absent app":            "cannot read 'absent'",
		"-f bad-hosts app":         "'n1 cores=4' in bad-hosts",
		"--bind-to l2cache app":    "-bind-to l2cache is not supported",
		"-rankfile gap app":        "no line for rank 1",
		"-rankfile beyond app":     "only numbers 0 to 1 there, and not 4",
		"-rankfile hosts app":      "hosts: line 1: 'n2 slots=2' is not rank N=HOST",
		"-rankfile ranks -n 2 app": "no line for rank 1",
		"-map-by socket:PE=5 app":  "room for 0",
		"-map-by socket -H n9 app": "'n9' is not one of the job's nodes",
		"-map-by socket:span app":  "-map-by socket:span is not supported",
		"--stdin file app":         "--stdin needs a rank",
		"-nolocal -H n1 app":       "leaves no host",
		"-outfile-pattern %t app":  "can have %r",
		"--output xml app":         "--output xml is not supported",
		"-usize INFINITE app":      "-usize needs a positive",
		"-xterm 0 app":             "-xterm is not supported",
		"-timeout soon app":        "-timeout needs a positive whole number",
	} {
		got, err := translate(t, arguments)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %q, %v; want %q", arguments, got, err, want)
		}
	}
}

func TestDealNeverExceedsACount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		counts, ranks := rapid.SliceOf(rapid.IntRange(0, 5)).Draw(t, "counts"), rapid.IntRange(0, 30).Draw(t, "ranks")
		dealt := deal(counts, ranks, rapid.Bool().Draw(t, "in turn"))
		for _, index := range dealt {
			counts[index]--
		}
		isOver, isLeft := func(n int) bool { return n < 0 }, func(n int) bool { return n > 0 }
		if len(dealt) > ranks || slices.ContainsFunc(counts, isOver) || len(dealt) < ranks && slices.ContainsFunc(counts, isLeft) {
			t.Fatalf("dealt %v, leaving %v", dealt, counts)
		}
	})
}
