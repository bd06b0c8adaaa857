// Package helpers finds the programs that are installed with glaunch.
package helpers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
)

// Find returns the path of a helper such as glaunch-nvml: beside the running
// program, in its installation's libexec folder, or on PATH.
func Find(name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot look for %s: %w", name, err)
	}
	folder := filepath.Dir(self)
	for _, place := range []string{filepath.Join(folder, name), filepath.Join(folder, "../libexec/glaunch", name), name} {
		if path, err := exec.LookPath(place); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is neither in %s nor on PATH; `make build` builds it where there is a C compiler", name, folder)
}

// Glaunch returns the path of the launcher: the running program under whatever name, unless that is another, such as glaunchctl.
func Glaunch() (string, error) {
	if build, ok := debug.ReadBuildInfo(); ok && build.Path == "glaunch/cmd/glaunch" {
		return os.Executable()
	}
	return Find("glaunch")
}
