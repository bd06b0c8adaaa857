package pmix

import (
	"strconv"
	"strings"
)

// Namespace is a job's name in PMIx. Open MPI 5 names its shared memory after a 16-bit hash of the part before
// an @ and the number after it; with the hash alone, 64 steps on a node would collide once in 30 tries.
func Namespace(jobName string) string {
	return jobName + "@" + strconv.Itoa(int(jobNumber(jobName)))
}

// JobName undoes Namespace.
func JobName(namespace string) string {
	name, _, _ := strings.Cut(namespace, "@")
	return name
}

// OpenMPIJobIDs returns the numbers that Open MPI 4 and 5 derive from a job's namespace and put in file names.
func OpenMPIJobIDs(jobName string) [2]uint32 {
	family := oneAtATime(jobName)
	return [2]uint32{oneAtATime(Namespace(jobName)) &^ 0x8000, (family>>16^family)<<16 | jobNumber(jobName)}
}

func jobNumber(jobName string) uint32 { return oneAtATime(jobName+"@")%0x7fff + 1 }

// oneAtATime is Bob Jenkins's hash of that name.
func oneAtATime(text string) uint32 {
	var h uint32
	for i := range len(text) {
		h += uint32(text[i])
		h += h << 10
		h ^= h >> 6
	}
	h += h << 3
	h ^= h >> 11
	return h + h<<15
}
