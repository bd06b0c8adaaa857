package rehearsal

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"glaunch/test/harness"
)

const mpiexecPrelude = `
	printf '\xef\xbb\xbfn2 slots=2\r\n\r\n# spare\r\n n3:1 # last\r\n' >hosts
	printf -- '-n 1 -env A x ./show\n-n 1 \\\n ./show\n' >apps
	printf '#!/bin/sh\necho $PMI_RANK/$SLURMD_NODENAME/$GLAUNCH_CPUS${A:+/$A}\n' >show
	printf 'rank 1=n3 slot=2-3\r\n\r\n rank 0 = +n1 slot=0:1 # first\r\nrank 2=n3 slot=0\r\n' >ranks
	chmod +x show; mkdir a=b; cp show a=b/other
	set -o pipefail
`

func mpiexecRun(t *testing.T, arguments string) harness.Result {
	t.Helper()
	return harness.Run(t, []string{"GLAUNCH_CLUSTER=nodes=3,cores=4"}, mpiexecPrelude+"echo in | glaunch-mpiexec "+arguments+" | sort | paste -sd' '")
}

func TestMpiexecSpellings(t *testing.T) {
	for arguments, want := range map[string]string{
		`-np 2 ./show`:                                   "0/n1/0 1/n1/1",
		`-n 3 -ppn 2 ./show`:                             "0/n1/0 1/n1/1 2/n2/0",
		`-n 3 --map-by node ./show`:                      "0/n1/0 1/n2/0 2/n3/0",
		`-n 2 --map-by=ppr:1:node:PE=2 ./show`:           "0/n1/0-1 1/n2/0-1",
		`-n 3 -host n3,n1 ./show`:                        "0/n3/0 1/n1/0 2/n3/1",
		`-hostfile hosts ./show`:                         "0/n2/0 1/n2/1 2/n3/0",
		`-f hosts -map-by node ./show`:                   "0/n2/0 1/n3/0 2/n2/1",
		`-f hosts -n 2 ./show : -n 1 ./show`:             "0/n2/0 1/n2/1 2/n3/0",
		`-H n1:2 --bind-to none ./show`:                  "0/n1/0-1 1/n1/0-1",
		`-H n1:2 --oversubscribe ./show`:                 "0/n1/0 1/n1/1",
		`-H n1:5 --oversubscribe printenv PMI_RANK`:      "0 1 2 3 4",
		`-genv A '$(a, b)' -H n1 ./show : -H n2 ./show`:  "0/n1/0/$(a, b) 1/n2/0/$(a, b)",
		`-H n1 -x A=1 ./show : -H n2 ./show`:             "0/n1/0/1 1/n2/0",
		`-H n1:2 -x A=1 a=b/other`:                       "0/n1/0/1 1/n1/1/1",
		`-n 1 -path a=b other`:                           "0/n1/0",
		`-hosts n1,n2 -configfile apps`:                  "0/n1/0/x 1/n2/0",
		`-n 1 --mca btl self printenv OMPI_MCA_btl`:      "self",
		`-n 1 -wdir /usr pwd`:                            "/usr",
		`-pernode ./show`:                                "0/n1/0-3 1/n2/0-3 2/n3/0-3",
		`-n 2 -pernode -bootstrap slurm ./show`:          "0/n1/0 1/n2/0",
		`-rankfile ranks ./show`:                         "0/n2/1 1/n3/2-3 2/n3/0",
		`-rankfile ranks -n 1 ./show : -x A=1 ./show`:    "0/n2/1 1/n3/2-3/1 2/n3/0/1",
		`-n 3 -map-by socket:PE=2 ./show`:                "0/n1/0-1 1/n1/2-3 2/n2/0-1",
		`-H n3,n1:2 -map-by socket ./show`:               "0/n3/0-3 1/n1/0-3 2/n1/0-3",
		`-map-by socket -n 1 ./show : -n 1 ./show`:       "0/n1/0-3 1/n1/0-3",
		`-H n1 -n 5 -map-by socket -O printenv PMI_RANK`: "0 1 2 3 4",
		`-n 1 -display-map true`:                         "0     n1    0     - RANK  NODE  CPUS  GPUS",
		`-n 2 -l -stdin 1 cat`:                           "1: in",
		`-H n2.lab.example,N1 ./show`:                    "0/n2/0 1/n1/0",
		`-n 3 -ppn 2 sh -c 'echo $OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE/$MPI_LOCALRANKID/$OMPI_COMM_WORLD_LOCAL_SIZE'`: "0/3/0/2 1/3/1/2 2/3/0/1",
		`-n 1 glaunch -n1 --overlap sh -c 'echo x$MPI_LOCALRANKID$GLAUNCH_MPIEXEC'`:                                         "x",
		`-n 1 -genvnone -genv A 1 sh -c 'echo $A$HOME'`:                                                                     "1",
		`-n 1 -merge-stderr-to-stdout sh -c 'echo oh >&2'`:                                                                  "oh",
		`-n 2 -outfile-pattern o.%r ./show && cat o.1`:                                                                      "1/n1/1",
		`-n 2 -l cat`: "0: in",
	} {
		if got := mpiexecRun(t, arguments); got.Stdout != want+"\n" || got.Status != 0 {
			t.Errorf("%s: got %+v, want %q", arguments, got, want)
		}
	}
}

func TestMpiexecRefusals(t *testing.T) {
	for arguments, want := range map[string]string{
		`-soft 1:4 ./show`:                  "-soft is not supported",
		`-n 1 -output-filename show ./show`: "not a directory",
		`-H n1:5 ./show`:                    "needs 5 CPUs",
	} {
		if got := mpiexecRun(t, arguments); got.Status != 1 || !strings.Contains(got.Stderr, want) || strings.TrimSpace(got.Stdout) != "" {
			t.Errorf("%s: got %+v, want %q", arguments, got, want)
		}
	}
}

func TestMpiexecFindsGlaunch(t *testing.T) {
	got := harness.Run(t, []string{"BIN=" + harness.Bin(t)}, `
		mkdir linked copied tools
		ln -s "$BIN/glaunch-mpiexec" linked/mpiexec
		cp -L "$BIN/glaunch-mpiexec" copied
		ln -s "$(type -P echo)" tools
		PATH=$PWD/tools linked/mpiexec -n 1 echo beside
		copied/glaunch-mpiexec -n 1 echo on PATH
		PATH=$PWD/tools copied/glaunch-mpiexec -n 1 echo lost`)
	if got.Stdout != "beside\non PATH\n" || !strings.Contains(got.Stderr, "neither beside") {
		t.Errorf("got %+v", got)
	}
}

func TestMpiexecOutputFilesAndTimeout(t *testing.T) {
	got := harness.Run(t, []string{"GLAUNCH_CLUSTER=cores=10"}, `
		glaunch-mpiexec -n 10 -output-filename out sh -c 'echo "7: $PMI_RANK"; echo oh >&2; exit 3' 2>errors | sort | sed -n 3p
		echo "${PIPESTATUS[0]} $(grep -c ^oh errors) $(cat out/1/rank.04/std{out,err} | xargs)"
		glaunch-mpiexec -n 1 -output-filename quiet:nocopy echo kept; cat quiet/1/rank.0/stdout
		glaunch-mpiexec -n 1 --timeout 1 sleep 100 || echo ended`)
	if want := "7: 2\n3 10 7: 4 oh\nkept\nended\n"; got.Stdout != want {
		t.Errorf("got %+v, want %q", got, want)
	}
}

func TestMpiexecTakesTheJobsSlots(t *testing.T) {
	got := harness.Run(t, []string{"GLAUNCH_CLUSTER=nodes=2,sockets=2,cores=4", "SLURM_TASKS_PER_NODE=2(x2)"},
		`glaunch-mpiexec -map-by socket:PE=2 sh -c 'echo $PMI_RANK/$SLURMD_NODENAME/$GLAUNCH_CPUS' | sort | xargs`)
	if want := "0/n1/0-1 1/n1/4-5 2/n2/0-1 3/n2/4-5\n"; got.Stdout != want {
		t.Errorf("got %+v, want %q", got, want)
	}
}

// mpi/bindings.tsv has what Open MPI 4.1.4 showed for 2 sockets of 4 cores with 2 threads, which are numbered in turn.
func TestMpiexecBindsAsOpenMPIDoes(t *testing.T) {
	table, err := os.ReadFile("../mpi/bindings.tsv")
	if err != nil {
		t.Fatal(err)
	}
	got := harness.Run(t, []string{"TABLE=" + string(table), "GLAUNCH_CLUSTER=node.json"}, `
		echo '{"nodes": [{"name": "n1", "cores": ["0-1", "2-3", "4-5", "6-7", "8-9", "10-11", "12-13", "14-15"], "sockets": ["0-7", "8-15"]}]}' >node.json
		printf 'rank 0=n1 slot=1:0-1\nrank 1=n1 slot=5,6\n' >ranks
		printf %s "$TABLE" | while IFS=$'\t' read -r options _; do
			printf '%s\t%s\n' "$options" "$(glaunch-mpiexec $options -l printenv GLAUNCH_CPUS </dev/null | sort -n | sed 's/.*: //' | xargs)"
		done`)
	if diff := cmp.Diff(string(table), got.Stdout); diff != "" {
		t.Errorf("-Open MPI +glaunch-mpiexec:\n%s\n%s", diff, got.Stderr)
	}
}
