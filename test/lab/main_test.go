// Package lab runs the programs on real Slurm daemons, which scripts/slurm-lab starts.
package lab

import (
	"testing"

	"glaunch/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
