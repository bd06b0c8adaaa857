//go:build cgo

package libpmix

// This file chooses the libpmix to load.

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"glaunch/pmi/internal/pmix"
)

// libraries lists what to try, best first. Where the step's environment names none, the ranks' own comes before
// the system's: an MPI from conda or Spack brings one along, and sessions fail between some pairs of versions.
func libraries(namespace string) []string {
	if chosen := pmix.ChosenLibrary(os.Environ()); chosen != "" {
		return []string{chosen}
	}
	if own := ranksLibrary(namespace); own != "" && pmix.IsVersion4OrLater(own) {
		return []string{own, pmix.LibraryName}
	}
	return []string{pmix.LibraryName}
}

// ranksLibrary looks at the newest processes first. One of them has just connected.
func ranksLibrary(namespace string) string {
	proc, err := os.Open("/proc")
	if err != nil {
		return ""
	}
	defer proc.Close()
	pids, _ := proc.Readdirnames(0)
	mark := []byte("PMIX_NAMESPACE=" + namespace + "\x00")
	for _, pid := range slices.Backward(pids) {
		if environ, _ := os.ReadFile("/proc/" + pid + "/environ"); !bytes.Contains(environ, mark) {
			continue
		}
		maps, _ := os.ReadFile("/proc/" + pid + "/maps")
		if path := mappedLibrary(string(maps)); path != "" {
			return path
		}
	}
	return ""
}

// mappedLibrary passes over a container's library, whose path means another file here, or none.
func mappedLibrary(maps string) string {
	const inodeField, pathField = 4, 5
	for line := range strings.Lines(maps) {
		if !strings.Contains(line, "/"+pmix.LibraryName) {
			continue
		}
		var file syscall.Stat_t
		fields := strings.Fields(line)
		if syscall.Stat(fields[pathField], &file) == nil && strconv.FormatUint(file.Ino, 10) == fields[inodeField] {
			return fields[pathField]
		}
	}
	return ""
}
