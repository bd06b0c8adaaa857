package options

// This file is how glaunch-mpiexec tells glaunch that a step is its own. Tasks do not inherit the variable.

import "fmt"

// MpiexecVariable holds a Mpiexec.
const MpiexecVariable = "GLAUNCH_MPIEXEC"

const mpiexecForm = "oversubscribes=%t survives=%t settings=%d universe=%d"

// Mpiexec is what mpiexec's command line can ask for, and srun's cannot.
type Mpiexec struct {
	Oversubscribes bool // spawned ranks may share CPUs if they do not fit otherwise
	Survives       bool // a rank's death ends no other
	Settings       int  // how many of the words after the first program's "env" are for spawned ranks too
	Universe       int  // MPI_UNIVERSE_SIZE, or 0
}

func (m Mpiexec) String() string {
	return fmt.Sprintf(mpiexecForm, m.Oversubscribes, m.Survives, m.Settings, m.Universe)
}

// ParseMpiexec takes the empty value for a step that is not glaunch-mpiexec's.
func ParseMpiexec(value string) (m Mpiexec, isMpiexec bool) {
	if value == "" {
		return m, false
	}
	_, err := fmt.Sscanf(value, mpiexecForm, &m.Oversubscribes, &m.Survives, &m.Settings, &m.Universe)
	return m, err == nil
}
