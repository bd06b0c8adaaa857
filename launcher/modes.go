package launcher

// This file holds the ways in which glaunch runs itself.

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/share"
)

func serveHiddenMode(args []string) (status int, served bool) {
	switch {
	case len(args) > 2 && args[0] == share.PrologMode:
		return share.RunProlog(args[1], args[2:]), true
	case len(args) == 4 && args[0] == watchdogMode:
		return cleanUpAfter(args[1], args[2], args[3]), true
	}
	return job.Serve(args)
}

const (
	usefulProcessors = 4
	// wastefulProcessors is where Go's start-up alone leaves megabytes and dozens of threads behind.
	wastefulProcessors = 128
	callerProcessors   = "GLAUNCH_CALLER_GOMAXPROCS"
)

// tameRuntime keeps a launcher small on a large machine, where hundreds of them may wait.
// What the runtime took before main can only be given back by starting over.
func tameRuntime(args []string) {
	if setting, restarted := os.LookupEnv(callerProcessors); restarted {
		restoreProcessors(setting)
		return
	}
	processors := runtime.GOMAXPROCS(0)
	if processors >= wastefulProcessors {
		self, _ := os.Executable()
		env := slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "GOMAXPROCS=") })
		env = append(env, "GOMAXPROCS="+strconv.Itoa(usefulProcessors), callerProcessors+"="+os.Getenv("GOMAXPROCS"))
		_ = syscall.Exec(self, args, env) // if it fails, a large launcher is still a launcher
	}
	if processors > usefulProcessors {
		runtime.GOMAXPROCS(usefulProcessors)
	}
}

func restoreProcessors(setting string) {
	_ = os.Unsetenv(callerProcessors)
	_ = os.Unsetenv("GOMAXPROCS")
	if setting != "" {
		_ = os.Setenv("GOMAXPROCS", setting)
	}
}
