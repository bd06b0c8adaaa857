package pmi2

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/fnv"
	"io"
	"strconv"
)

// ReadRank returns the rank that a client on PMI_PORT names in its first message,
// and the input for Serve, which has that message still.
func ReadRank(in io.Reader) (rank int, whole io.Reader, err error) {
	var first bytes.Buffer
	body, err := readBody(io.TeeReader(in, &first))
	if err != nil {
		return 0, nil, err
	}
	fields, _ := parse(body)
	r := requestOf(fields)
	rank, err = strconv.Atoi(cmp.Or(r["srcid"], r["pmirank"]))
	if err != nil || r["cmd"] != "fullinit" {
		return 0, nil, fmt.Errorf("%.60q in place of cmd=fullinit with a rank", body)
	}
	return rank, io.MultiReader(&first, in), nil
}

// JobID has the form JOB.STEP, since Open MPI 4 names its shared memory after those two numbers. They are not
// Slurm's, which a step of the real srun in the same job may have too.
func JobID(jobName string) string {
	job, step := jobNumbers(jobName)
	return fmt.Sprintf("%d.%d", job, step)
}

// OpenMPIJobID is the number that Open MPI 4 makes of JobID.
func OpenMPIJobID(jobName string) uint32 {
	job, step := jobNumbers(jobName)
	return job<<16 | step
}

func jobNumbers(jobName string) (job, step uint32) {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(jobName))
	sum := hash.Sum64()
	return uint32(sum>>33) | 1, uint32(sum%0x7fff) + 1 // 0 stands for Open MPI's daemons
}
