// Package vm runs the programs on an emulated kernel, for what needs cgroups, sockets or Yama.
package vm

import (
	"testing"

	"glaunch/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
