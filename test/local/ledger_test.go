package local

import (
	"testing"

	"glaunch/test/harness"
)

func TestALedgerThatCannotBeOpened(t *testing.T) {
	harness.RunCases(t, nil, []harness.Case{
		{"glaunchctl gives one error", `
			export GLAUNCH_STATE_DIR=$PWD/broken; mkdir -p broken/machine/ledger
			glaunchctl steps 2>said; echo $?; wc -l <said; grep -c 'cannot use the ledger' said`, "1\n1\n1"},
	})
}
