package launcher

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"glaunch/launcher/internal/sys/process"
)

const (
	// wastefulProcessors is where Go's start-up alone leaves megabytes and dozens of threads behind.
	wastefulProcessors = 128
	callerProcessors   = "GLAUNCH_CALLER_GOMAXPROCS"
)

// tameRuntime keeps a launcher small on a large machine, where hundreds of them may wait.
// What the runtime took before main can only be given back by starting over.
func tameRuntime(args []string) {
	if setting, restarted := os.LookupEnv(callerProcessors); restarted {
		restoreProcessors(setting)
	} else if runtime.GOMAXPROCS(0) >= wastefulProcessors {
		self, _ := os.Executable()
		env := slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "GOMAXPROCS=") })
		env = append(env, "GOMAXPROCS="+strconv.Itoa(process.UsefulProcessors), callerProcessors+"="+os.Getenv("GOMAXPROCS"))
		_ = syscall.Exec(self, args, env) // if it fails, a large launcher is still a launcher
	}
	process.Narrow()
}

func restoreProcessors(setting string) {
	_ = os.Unsetenv(callerProcessors)
	_ = os.Unsetenv("GOMAXPROCS")
	if setting != "" {
		_ = os.Setenv("GOMAXPROCS", setting)
	}
}
