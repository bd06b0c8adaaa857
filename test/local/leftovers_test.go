package local

// This file checks what becomes of the processes that a task leaves behind.

import (
	"testing"

	"glaunch/test/harness"
)

func TestHelpersAreDrained(t *testing.T) {
	harness.RunCases(t, nil, []harness.Case{
		{Name: "a late tee", Script: `glaunch -n1 bash -c 'exec > >(sleep .2; tee log); echo result'; cat log`, Want: "result\nresult"},
		{Name: "whose pipe a daemon holds", Script: `glaunch -n1 bash -c 'exec > >(sort); sleep 100 & echo b; echo a'`, Want: "a\nb"},
	})
}

func TestAProcessUnderAnotherGroupEndsWithItsStep(t *testing.T) {
	harness.NeedRoot(t)
	harness.Need(t, "setpriv")
	// A copy of setpriv that sets its group stands for sg, which needs an entry in /etc/group.
	harness.RunCases(t, nil, []harness.Case{{Name: "sg", Want: "4242\nended", Script: `
		cd "$(mktemp -d /var/tmp/sg.XXXXXX)" && trap 'rm -r "$PWD"' EXIT
		chmod 777 . && cp "$(command -v glaunch)" "$(command -v setpriv)" . && chgrp 4242 setpriv && chmod 2755 setpriv
		GLAUNCH_STATE_DIR=$PWD/state XDG_STATE_HOME=$PWD setpriv --reuid=65534 --regid=65534 --groups=4242 \
			./glaunch -n1 ./setpriv --regid=4242 --keep-groups sh -c 'id -rg; sleep 100 >/dev/null 2>&1 & echo $! >pid'
		grep -qs ') [RSD] ' "/proc/$(<pid)/stat" && kill "$(<pid)" || echo ended`}})
}
