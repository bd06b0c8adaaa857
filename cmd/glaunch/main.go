// The launcher sets its own number of processors.
//go:debug updatemaxprocs=0
//go:debug containermaxprocs=0

// Command glaunch launches a job step, with srun's command line.
package main

import (
	"os"

	"glaunch/launcher"
)

func main() {
	os.Exit(launcher.Main(os.Args))
}
