package process

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// LookPath finds a program as srun does: through the PATH in env, then in dir, where it will run.
// A program that is nowhere keeps its name, so that exec gives the reason.
func LookPath(name string, env []string, dir string) string {
	if strings.Contains(name, "/") {
		return name
	}
	path, _ := Getenv(env, "PATH")
	for folder := range strings.SplitSeq(path, ":") {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(dir, folder)
		}
		if candidate := filepath.Join(folder, name); IsProgram(candidate) {
			return candidate
		}
	}
	return name
}

// IsProgram tells whether a path names a file that may be executed.
func IsProgram(path string) bool {
	var stat unix.Stat_t
	return unix.Stat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && unix.Access(path, unix.X_OK) == nil
}

// Getenv returns a variable from a list of NAME=value settings.
func Getenv(env []string, name string) (string, bool) {
	for _, setting := range slices.Backward(env) {
		if len(setting) > len(name) && setting[len(name)] == '=' && setting[:len(name)] == name {
			return setting[len(name)+1:], true
		}
	}
	return "", false
}

// Within returns a path as seen from dir. It does not clean it: ".." after a link is for the kernel to follow.
func Within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	if path == "" {
		return dir
	}
	return dir + "/" + path
}
