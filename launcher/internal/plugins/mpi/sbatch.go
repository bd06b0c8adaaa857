package mpi

// This file keeps the offer out of a job that a task submits. sbatch would copy it there,
// and that job's MPI programs would call on a server that is gone.

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"glaunch/launcher/internal/sys/process"
)

// sbatchFunction is how bash finds a function named sbatch in its environment.
const sbatchFunction = "BASH_FUNC_sbatch%%"

// sbatchScript takes itself off PATH, withdraws the offer and runs the next sbatch. A user's own PMIx settings stay.
const sbatchScript = `#!/bin/bash
PATH=:$PATH:; PATH=${PATH//:"${0%/*}":/:}; PATH=${PATH#:}; PATH=${PATH%:}
for name in "${!PMI_@}" "${!PMIX_@}"; do [[ $name == PMIX_MCA_* || $name == PMIX_INSTALL_* ]] || unset "$name"; done
unset PMIX_MCA_psec MPIR_CVAR_PMI_VERSION OMPI_UNIVERSE_SIZE "${!OMPI_COMM_WORLD_@}" "${!MPI_LOCAL@}"
[[ $(declare -f sbatch) != *GLAUNCH_SBATCH* ]] || unset -f sbatch
unset GLAUNCH_SBATCH
exec sbatch "$@"
`

// sbatchVariables put the script first on PATH. The function is for bash scripts that set a PATH of their own.
func sbatchVariables(script string, env []string) []string {
	own, dir := []string{"GLAUNCH_SBATCH=" + script}, filepath.Dir(script)
	if path, _ := process.Getenv(env, "PATH"); path != "" && !slices.Contains(filepath.SplitList(path), dir) {
		own = append(own, "PATH="+dir+":"+path)
	}
	if _, exists := process.Getenv(env, sbatchFunction); !exists {
		own = append(own, sbatchFunction+`=() { if [[ -x $GLAUNCH_SBATCH ]]; then "$GLAUNCH_SBATCH" "$@"; else command sbatch "$@"; fi; }`)
	}
	return own
}

// installScript writes the script once a job, and whole, since steps start side by side.
func installScript(path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".")
	if err != nil {
		return err
	}
	_, err = file.WriteString(sbatchScript)
	if err := errors.Join(err, file.Chmod(0o700), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}
