// Package local runs the programs on this machine, outside any job.
package local

import (
	"testing"

	"glaunch/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
