//go:build cgo

// Command glaunch-pmix hosts the site's libpmix for one node of one step.
// glaunch starts it when a task first speaks PMIx. With --version, it names the libpmix that it finds.
package main

import (
	"fmt"
	"os"
	"slices"

	"glaunch/pmi/libpmix"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "glaunch-pmix: error:", err)
		os.Exit(1)
	}
}

func run() error {
	if !slices.Equal(os.Args[1:], []string{"--version"}) {
		return libpmix.Serve()
	}
	version, err := libpmix.Version()
	if err == nil {
		fmt.Println(version)
	}
	return err
}
