//go:build cgo

// Command glaunch-pmix hosts the site's libpmix for one node of one step.
// glaunch starts it when a task first speaks PMIx.
package main

import (
	"fmt"
	"os"

	"glaunch/pmi/libpmix"
)

func main() {
	if err := libpmix.Serve(); err != nil {
		fmt.Fprintln(os.Stderr, "glaunch-pmix: error:", err)
		os.Exit(1)
	}
}
