package options

import (
	"fmt"
	"os"

	"glaunch/launcher/internal/sys/text"
)

const maxFileMiB = 512

// openText opens a file that the user wrote. Its errors leave out the path, which callers have already named.
func openText(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, text.WithoutPath(err)
	}
	if info, err := file.Stat(); err == nil && info.Size() > maxFileMiB<<20 {
		_ = file.Close()
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", maxFileMiB)
	}
	return file, nil
}
