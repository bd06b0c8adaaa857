package node

import (
	"slices"
	"testing"
)

func TestFileMarksMatchWhatTheLibrariesMade(t *testing.T) {
	for jobName, mark := range map[string]string{
		"glaunch-1fsjf9akk97td": ".fbc400e7.",    // Open MPI 4.1.4
		"glaunch-1mduhfcofmx2f": ".b47811e0.",    // Open MPI 5.0.11
		"glaunch-1msnqa8rqt9yu": "shm_516b2fcf_", // MPICH 5.0.2
	} {
		if marks := fileMarks(jobName); !slices.Contains(marks, mark) {
			t.Errorf("%s: no %s in %q", jobName, mark, marks)
		}
	}
}
