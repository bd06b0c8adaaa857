// Package rehearsal runs the programs on described clusters, which this machine plays.
package rehearsal

import (
	"testing"

	"glaunch/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
