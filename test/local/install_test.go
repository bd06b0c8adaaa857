package local

import (
	"debug/elf"
	"os"
	"os/exec"
	"testing"

	"glaunch/test/harness"
)

func TestAnInstallationWorksWhereverItIsMoved(t *testing.T) {
	env := append(gpuStandIn(t), gpuFour, "CUDA_VISIBLE_DEVICES=0", "ROOT="+harness.Project(), "BIN="+harness.Bin(t))
	got := harness.Run(t, env, `set -e
		"$ROOT/scripts/install" "$BIN" '' 'first place'; mv 'first place' moved
		PATH=$PWD/moved/bin:$PWD/moved/libexec/glaunch/srun:/usr/bin:/bin
		glaunch -n1 -G1 printenv CUDA_VISIBLE_DEVICES
		[ -s helper-runs ] && echo helper found
		srun --version | cut -d' ' -f1
		readlink moved/libexec/glaunch/srun/s{queue,cancel,acct,stat,control,wait} | uniq
		glaunch-mpiexec -n 1 echo wrapped
		grep -l '^\.TH' moved/share/man/man1/glaunch{,ctl,-mpiexec}.1 | wc -l
		source moved/share/bash-completion/completions/glaunch; complete -p glaunch >/dev/null
		for program in glaunch{,ctl,-mpiexec}; do $program --version | grep -o '[0-9.]*$'; done | uniq | wc -l
		grep -cE '^==== (Go|github.com/NVIDIA/go-nvml|github.com/urfave/cli/v2) ' moved/share/doc/glaunch/NOTICES
		touch moved/bin/other; "$ROOT/scripts/uninstall" '' moved; find moved/*`)
	if want := "0\nhelper found\nslurm\n../../../bin/glaunchctl\nwrapped\n3\n1\n3\nmoved/bin\nmoved/bin/other\n"; got.Stdout != want || got.Status != 0 {
		t.Errorf("got %+v, want %q", got, want)
	}
}

func TestAPrefixMayStartWithATildeThatTheShellLeftAlone(t *testing.T) {
	got := harness.Run(t, []string{"ROOT=" + harness.Project(), "BIN=" + harness.Bin(t)}, `set -e
		export HOME=$PWD/home
		"$ROOT/scripts/install" "$BIN" '' '~/apps'; ls home/apps
		"$ROOT/scripts/uninstall" '' '~/apps'; find home`)
	if want := "bin\nlibexec\nshare\nhome\nhome/apps\n"; got.Stdout != want || got.Status != 0 {
		t.Errorf("got %+v, want %q", got, want)
	}
}

func TestScancelIsInstalledBesideGlaunchButNeverOverSlurms(t *testing.T) {
	got := harness.Run(t, []string{"ROOT=" + harness.Project(), "BIN=" + harness.Bin(t)}, `set -e
		mkdir -p shared/bin; echo "Slurm's" >shared/bin/scancel
		for prefix in own own shared; do "$ROOT/scripts/install" "$BIN" '' $prefix; done
		"$ROOT/scripts/install" "$BIN" staged "$PWD/shared"
		readlink "$ROOT/bin/scancel" own/bin/scancel; cat shared/bin/scancel; ls "staged$PWD/shared/bin"`)
	if want := "glaunchctl\nglaunchctl\nSlurm's\nglaunch\nglaunch-mpiexec\nglaunchctl\n"; got.Stdout != want || got.Status != 0 {
		t.Errorf("got %+v, want %q", got, want)
	}
}

func TestGlaunchIsStaticAndBuildsWithoutACCompilerForEachArchitecture(t *testing.T) {
	harness.Slow(t)
	for architecture, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "ppc64le": elf.EM_PPC64} {
		dir := t.TempDir()
		build := exec.Command("make", "-C", harness.Project(), "build", "CC=no-such-compiler", "BIN="+dir)
		build.Env = append(os.Environ(), "GOARCH="+architecture)
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", architecture, err, output)
		}
		program, err := elf.Open(dir + "/glaunch")
		if err != nil {
			t.Fatal(err)
		}
		if program.Machine != machine || program.Section(".interp") != nil {
			t.Errorf("%s: built for %v, with the loader %v", architecture, program.Machine, program.Section(".interp"))
		}
		program.Close()
	}
}
