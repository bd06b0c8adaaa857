// Command glaunchctl shows and steers the steps that glaunch runs in a job.
package main

import (
	"context"
	"os"

	"glaunch/launcher/ctl"
)

func main() {
	os.Exit(ctl.Run(context.Background(), os.Args, os.LookupEnv, os.Stdout, os.Stderr))
}
