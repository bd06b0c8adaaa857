package test

import (
	"strings"
	"testing"
)

const mpiexecPrelude = `
	printf '\xef\xbb\xbfn2 slots=2\r\n\r\n# spare\r\n n3:1 # last\r\n' >hosts
	printf 'n1 cores=4\n' >bad-hosts
	printf -- '-n 1 -env A x ./show\n-n 1 \\\n ./show\n' >apps
	printf '#!/bin/sh\necho $PMI_RANK/$SLURMD_NODENAME/$GLAUNCH_CPUS${A:+/$A}\n' >show
	chmod +x show; mkdir a=b; cp show a=b/other
	set -o pipefail
`

func mpiexecRun(t *testing.T, arguments string) result {
	t.Helper()
	return runScript(t, []string{"GLAUNCH_CLUSTER=nodes=3,cores=4"}, mpiexecPrelude+"echo in | glaunch-mpiexec "+arguments+" | sort | paste -sd' '")
}

func TestMpiexecSpellings(t *testing.T) {
	for arguments, want := range map[string]string{
		`-np 2 ./show`:                                  "0/n1/0 1/n1/1",
		`-n 3 -ppn 2 ./show`:                            "0/n1/0 1/n1/1 2/n2/0",
		`-n 3 --map-by node ./show`:                     "0/n1/0 1/n2/0 2/n3/0",
		`-n 2 --map-by=ppr:1:node:PE=2 ./show`:          "0/n1/0-1 1/n2/0-1",
		`-n 3 -host n3,n1 ./show`:                       "0/n3/0 1/n1/0 2/n3/1",
		`-hostfile hosts ./show`:                        "0/n2/0 1/n2/1 2/n3/0",
		`-f hosts -map-by node ./show`:                  "0/n2/0 1/n3/0 2/n2/1",
		`-f hosts -n 2 ./show : -n 1 ./show`:            "0/n2/0 1/n2/1 2/n3/0",
		`-H n1:2 --bind-to none ./show`:                 "0/n1/0-1 1/n1/0-1",
		`-H n1:2 --oversubscribe ./show`:                "0/n1/0 1/n1/1",
		`-H n1:5 --oversubscribe printenv PMI_RANK`:     "0 1 2 3 4",
		`-genv A '$(a, b)' -H n1 ./show : -H n2 ./show`: "0/n1/0/$(a, b) 1/n2/0/$(a, b)",
		`-H n1 -x A=1 ./show : -H n2 ./show`:            "0/n1/0/1 1/n2/0",
		`-H n1:2 -x A=1 a=b/other`:                      "0/n1/0/1 1/n1/1/1",
		`-n 1 -path a=b other`:                          "0/n1/0",
		`-hosts n1,n2 -configfile apps`:                 "0/n1/0/x 1/n2/0",
		`-n 1 --mca btl self printenv OMPI_MCA_btl`:     "self",
		`-n 1 -wdir /usr pwd`:                           "/usr",
		`-n 2 -l cat`:                                   "0: in",
	} {
		if got := mpiexecRun(t, arguments); got.stdout != want+"\n" || got.status != 0 {
			t.Errorf("%s: got %+v, want %q", arguments, got, want)
		}
	}
}

func TestMpiexecRefusals(t *testing.T) {
	for arguments, want := range map[string]string{
		`-soft 1:4 ./show`:         "-soft is not supported",
		`-n two ./show`:            "-n needs a positive whole number, not 'two'",
		`-n 2`:                     "no program to run",
		`-n 1 ./show :`:            "no program to run",
		`-genv A`:                  "-genv needs a name and a value",
		`-x 1=2 ./show`:            "-x needs a variable's name",
		`-host n1:0 ./show`:        "the host 'n1:0'",
		`-host n1:99999999 ./show`: "10000 ranks at most",
		`-f absent ./show`:         "cannot read 'absent'",
		`-f bad-hosts ./show`:      "'n1 cores=4' in bad-hosts",
		`--bind-to l2cache ./show`: "-bind-to l2cache is not supported",
		`-H n1:5 ./show`:           "needs 5 CPUs",
	} {
		if got := mpiexecRun(t, arguments); got.status != 1 || !strings.Contains(got.stderr, want) || strings.TrimSpace(got.stdout) != "" {
			t.Errorf("%s: got %+v, want %q", arguments, got, want)
		}
	}
}

func TestMpiexecFindsGlaunch(t *testing.T) {
	got := runScript(t, []string{"BIN=" + bin(t)}, `
		mkdir linked copied tools
		ln -s "$BIN/glaunch-mpiexec" linked/mpiexec
		cp -L "$BIN/glaunch-mpiexec" copied
		ln -s "$(type -P bash)" "$(type -P readlink)" "$(type -P echo)" tools
		PATH=$PWD/tools linked/mpiexec -n 1 echo beside
		copied/glaunch-mpiexec -n 1 echo on PATH
		PATH=$PWD/tools copied/glaunch-mpiexec -n 1 echo lost`)
	if got.stdout != "beside\non PATH\n" || !strings.Contains(got.stderr, "neither beside") {
		t.Errorf("got %+v", got)
	}
}
