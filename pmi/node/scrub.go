package node

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"glaunch/pmi/internal/pmix"
)

const sharedMemoryDir = "/dev/shm"

// Scrub removes the shared memory that a job's MPI library had no chance to remove.
func Scrub(jobName string) {
	entries, _ := os.ReadDir(sharedMemoryDir)
	marks := fileMarks(jobName)
	for _, entry := range entries {
		if slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(entry.Name(), mark) }) {
			_ = os.Remove(filepath.Join(sharedMemoryDir, entry.Name()))
		}
	}
}

func fileMarks(jobName string) []string {
	ids := pmix.OpenMPIJobIDs(jobName)
	return []string{fmt.Sprintf(".%x.", ids[0]), fmt.Sprintf(".%x.", ids[1])}
}
