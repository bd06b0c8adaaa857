package slurm

// This file finds Slurm's own commands behind glaunch's stand-ins, and asks squeue about jobs and steps.

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/sys/process"
)

// Separator ends each cell of the output that is read here. No name contains it.
const Separator = "\x1f"

// FindCommand returns one of Slurm's commands. It looks behind the stand-in
// on PATH first, since a wrapper before the stand-in may be what called it.
func FindCommand(env Env, name string) (string, error) {
	var paths []string
	for _, folder := range filepath.SplitList(env.Get("PATH")) {
		paths = append(paths, filepath.Join(folder, name))
	}
	behind := slices.IndexFunc(paths, isStandIn) + 1
	for _, path := range slices.Concat(paths[behind:], paths[:behind]) {
		if isCommand(path) {
			return path, nil
		}
	}
	srun, _ := FindSrun(env) // without one, no path below is absolute
	target, _ := filepath.EvalSymlinks(srun)
	for _, beside := range []string{srun, target} {
		if path := filepath.Join(filepath.Dir(beside), name); isCommand(path) {
			return path, nil
		}
	}
	return "", fmt.Errorf("Slurm's %s is not on PATH; add its folder", name) //nolint:staticcheck // a proper name
}

func isCommand(path string) bool {
	_, err := exec.LookPath(path)
	return filepath.IsAbs(path) && err == nil && !isStandIn(path)
}

// isStandIn knows another installation's links too.
func isStandIn(path string) bool {
	target, _ := filepath.EvalSymlinks(path)
	self, _ := os.Executable()
	return target != "" && (filepath.Base(target) == "glaunchctl" || target == self)
}

// Cells splits output in which Separator, or another mark, ends every cell. A cell may hold newlines.
func Cells(output, mark string, perRow int) (rows [][]string) {
	for cells := strings.Split(output, mark); len(cells) > perRow; cells = cells[perRow:] {
		cells[0] = strings.TrimPrefix(cells[0], "\n")
		rows = append(rows, cells[:perRow:perRow])
	}
	return rows
}

// FieldsOption has squeue print fields for Cells.
func FieldsOption(fields []string) string {
	return "--Format=" + strings.Join(fields, ":"+Separator+",") + ":" + Separator
}

// Client runs Slurm's commands.
type Client struct {
	Env        Env
	Supervisor *process.Supervisor
}

// Queue returns fields of the jobs or steps that options select, with times in Unix seconds. The user's defaults play no part.
func (c Client) Queue(fields []string, options ...string) ([][]string, error) {
	path, err := FindCommand(c.Env, "squeue")
	if err != nil {
		return nil, err
	}
	squeue := process.Command{Path: path, Args: append([]string{"squeue", "--noheader", "--all", FieldsOption(fields)}, options...)}
	squeue.Env = append(withoutPrefixes(os.Environ(), "SQUEUE_", "SLURM_CLUSTERS=", "SLURM_TIME_FORMAT="), "SLURM_TIME_FORMAT=%s")
	output, err := c.Supervisor.Output(squeue, 3*c.patience())
	if failure, failed := errors.AsType[*process.Failure](err); failed && strings.Contains(failure.Said, "Invalid job id") {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%s failed: %w", path, err)
	}
	return Cells(string(output), Separator, len(fields)), nil
}

// QueuedJob is a job, a task of an array, or a component of a heterogeneous job.
type QueuedJob struct {
	ID          string // the number that its processes have in SLURM_JOB_ID
	Shown       string // as in 4711, 4711_3 or 4711+1
	State, User string
	UID         int
	Host        string // the node that runs its script, or else its first
	Submitted   string // in Unix seconds
	Nodes       string
}

// Leader is the id that a job's components have in common, given the two ids of one.
func Leader(id, shown string) string {
	if leader, _, heterogeneous := strings.Cut(shown, "+"); heterogeneous {
		return leader
	}
	return id
}

// IsJobID accepts 4711, 4711_3 and 4711+1.
func IsJobID(text string) bool {
	isNumber := func(digits string) bool {
		_, err := strconv.ParseUint(digits, 10, 32)
		return err == nil
	}
	if at := strings.IndexAny(text, "_+"); at >= 0 {
		return isNumber(text[:at]) && isNumber(text[at+1:])
	}
	return isNumber(text)
}

// LookUp returns the job that an id names, or nil if Slurm knows none. Of a heterogeneous job it returns the first component.
func (c Client) LookUp(id string) (*QueuedJob, error) {
	rows, err := c.Queue([]string{"JobID", "JobArrayID", "State", "UserName", "UserID", "BatchHost", "NodeList", "SubmitTime"}, "--states=all", "--array", "--jobs="+id)
	at := slices.IndexFunc(rows, func(row []string) bool { return row[0] == id || row[1] == id })
	if at < 0 {
		return nil, err
	}
	row := rows[at]
	if leader := Leader(row[0], row[1]); leader != row[0] {
		return c.LookUp(leader)
	}
	job := &QueuedJob{ID: row[0], Shown: row[1], State: row[2], User: row[3], UID: count(row[4]), Host: row[5], Nodes: row[6], Submitted: row[7]}
	if nodes, _ := hostlist.Expand(row[6]); len(nodes) > 0 && !slices.Contains(nodes, job.Host) { // salloc's host
		job.Host = nodes[0]
	}
	return job, nil
}
