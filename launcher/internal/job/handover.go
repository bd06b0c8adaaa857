package job

import (
	"io"

	"glaunch/launcher/internal/options"
)

// HandOver gives a step that needs Slurm to the real srun.
func HandOver([]string, *options.Invocation, func(string) (string, bool), io.Writer) (status int, handed bool) {
	return 0, false
}

// Serve runs the hidden modes of the glaunch binary. args is without the program's name.
func Serve([]string) (status int, served bool) { return 0, false }

// SrunVersion is the answer to "srun --version".
func SrunVersion(func(string) (string, bool)) string { return "slurm 26.05.3" }
