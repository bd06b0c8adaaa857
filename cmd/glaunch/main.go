// Command glaunch launches a job step, with srun's command line.
package main

import (
	"os"

	"glaunch/launcher"
)

func main() {
	os.Exit(launcher.Main(os.Args))
}
