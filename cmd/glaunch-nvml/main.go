//go:build cgo

// Glaunch-nvml prints this node's NVIDIA GPUs as JSON. glaunch runs it once per job and node.
package main

import (
	"fmt"
	"os"

	"glaunch/launcher/nvidia"
)

func main() {
	if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, "glaunch-nvml takes no arguments: it prints this node's NVIDIA GPUs as JSON")
		os.Exit(2)
	}
	if err := nvidia.WriteReport(os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "glaunch-nvml: error:", err)
		os.Exit(1)
	}
}
