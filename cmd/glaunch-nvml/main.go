//go:build cgo

// Glaunch-nvml prints this node's NVIDIA GPUs as JSON. glaunch runs it once per job and node.
package main

import (
	"fmt"
	"os"

	"glaunch/launcher/nvidia"
)

func main() {
	write := nvidia.WriteReport
	if len(os.Args) == 2 && os.Args[1] == nvidia.LoadOption {
		write = nvidia.WriteLoads
	} else if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, "glaunch-nvml prints this node's NVIDIA GPUs as JSON, or with --load how busy they are")
		os.Exit(2)
	}
	if err := write(os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "glaunch-nvml: error:", err)
		os.Exit(1)
	}
}
