package pmix

// This file finds libpmix, and tells its age without loading it.

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// LibraryName is the same for every version since 2.
const LibraryName = "libpmix.so.2"

// ChosenLibrary returns the libpmix that an environment leads to ahead of the system's, or nothing.
func ChosenLibrary(environ []string) string {
	if path := Getenv(environ, "GLAUNCH_PMIX_LIBRARY"); path != "" {
		return path
	}
	return libraryIn(filepath.SplitList(Getenv(environ, "LD_LIBRARY_PATH"))...)
}

// Getenv returns a variable's last value in a list, or nothing.
func Getenv(environ []string, name string) (value string) {
	for _, variable := range environ {
		if rest, found := strings.CutPrefix(variable, name); found && strings.HasPrefix(rest, "=") {
			value = rest[1:]
		}
	}
	return value
}

func libraryIn(folders ...string) string {
	for _, folder := range folders {
		path := filepath.Join(folder, LibraryName)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// ServesVersion4 says whether the server will understand clients of PMIx 4 and later in their own encoding.
// Tasks must be told before they start, and so before the library is loaded. Of systems' own, only those
// in /usr/lib64 are looked at: Debian's have been newer since Debian 11.
func ServesVersion4(environ []string) bool {
	path := ChosenLibrary(environ)
	if path == "" {
		path = libraryIn("/usr/lib64")
	}
	return path == "" || IsVersion4OrLater(path)
}

// IsVersion4OrLater goes by the file's name where it can: 3.2.3 is libpmix.so.2.2.33, and 4.2.2 is libpmix.so.2.6.2.
func IsVersion4OrLater(path string) bool {
	if target, err := os.Readlink(path); err == nil {
		if !filepath.IsAbs(target) {
			target = filepath.Dir(path) + "/" + target
		}
		path = target
	}
	var minor int
	if _, err := fmt.Sscanf(filepath.Base(path), LibraryName+".%d", &minor); err == nil {
		return minor > 2
	}
	code, err := os.ReadFile(path)
	return err != nil || bytes.Contains(code, []byte("PMIx_Group_construct"))
}
