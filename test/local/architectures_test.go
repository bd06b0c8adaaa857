package local

// This file runs the tests of the package that has assembly on the architectures that this machine is not.

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"glaunch/test/harness"
)

// beyondEmulation are the tests that qemu-user cannot pass. Its vfork is a fork, so no child can say why it
// failed, and it refuses a child that shares its parent's descriptors.
const beyondEmulation = "^(TestAChildThatCannotBeSetUpSaysWhy|TestAChildAmongManyHasItsOwnDescriptorsAndNoOthers)$"

func TestProcessesOnOtherArchitectures(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for architecture, emulator := range map[string]string{"arm64": "qemu-aarch64", "ppc64le": "qemu-ppc64le"} {
		t.Run(architecture, func(t *testing.T) {
			harness.Need(t, emulator, "python3")
			// qemu-user refuses PR_SET_CHILD_SUBREAPER (36), but keeps what was set before its exec.
			adopt := `python3 -c 'import ctypes, os, sys; ctypes.CDLL(None).prctl(36, 1, 0, 0, 0); os.execvp(sys.argv[1], sys.argv[1:])' `
			tests := exec.CommandContext(t.Context(), "go", "test", "-v", "-count=1", "-timeout=3m",
				"-exec", adopt+emulator, "-skip", beyondEmulation, "../../launcher/internal/sys/process")
			// With GLib's own allocator, a fork of the emulator can inherit a lock that another thread held.
			tests.Env = append(os.Environ(), "GOARCH="+architecture, "CGO_ENABLED=0", "EMULATOR="+emulator, "G_SLICE=always-malloc")
			if output, err := tests.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}
