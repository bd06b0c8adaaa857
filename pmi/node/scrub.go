package node

import (
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"glaunch/pmi/internal/pmi2"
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

// fileMarks are the parts of file names that libraries derive from the job's name, as in
// vader_segment.n1.1000.fbc400e7.0 (Open MPI 4), sm_segment.n1.1000.b47811e0.0 (5) and mpich_shm_516b2fcf_0.
func fileMarks(jobName string) []string {
	ids, mpich := pmix.OpenMPIJobIDs(jobName), fnv.New32a()
	_, _ = mpich.Write([]byte(jobName))
	return []string{
		fmt.Sprintf(".%x.", ids[0]), fmt.Sprintf(".%x.", ids[1]), fmt.Sprintf(".%x.", pmi2.OpenMPIJobID(jobName)),
		fmt.Sprintf("shm_%x_", mpich.Sum32()),
	}
}
