package test

import "testing"

func TestLabLedgerServer(t *testing.T) {
	labChecksOn(t, []slurmRelease{slurm22}, "-N 2", "ledger-server") // Slurm only lends its hosts
}
