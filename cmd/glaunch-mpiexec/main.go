// Command glaunch-mpiexec runs mpiexec's command line as a step of glaunch's.
package main

import (
	"os"

	"glaunch/launcher/mpiexec"
)

func main() { os.Exit(mpiexec.Main(os.Args[1:])) }
