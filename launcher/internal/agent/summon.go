package agent

// This file starts the hub, once, however many launchers ask together.

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/engine"
	"glaunch/launcher/internal/lockfile"
	"glaunch/launcher/internal/process"
	"glaunch/launcher/internal/slurm"
)

const (
	startLock   = "/start.lock"
	failureFile = "/start.failed"
	logFile     = "/agents.log"
	// UsersLock is shared by the launchers of a job that only the hub can end.
	UsersLock = "/launchers.lock"
)

// Charter is what a hub is to do.
type Charter struct {
	StateDir string
	Scope    string // of the state folders, before the node's name
	Here     string
	Job      engine.Allocation // without nodes
	Site     slurm.Site
	Shares   []slurm.NodeAllocation
	Srun     string   // the real one; or else
	SSH      []string // the command before the host's name
	Shell    int      // with SSH, the process whose end ends the job
}

// Summon returns a client for the job's agents, which it starts if nobody has.
func Summon(stateDir string, supervisor *process.Supervisor, charter func() (Charter, error)) (*Client, error) {
	if client, err := Settled(stateDir); client != nil || err != nil {
		return client, err
	}
	began := time.Now()
	lock, err := lockfile.Lock(stateDir+startLock, lockfile.Exclusive)
	if err != nil {
		return nil, err
	}
	defer func() { _ = lock.Close() }()
	if client, err := Find(stateDir); client != nil || err != nil {
		return client, err
	}
	if err := failureSince(stateDir, began); err != nil {
		return nil, err
	}
	if err := startHub(supervisor, charter, lock); err != nil {
		err = fmt.Errorf("cannot start the job's agents: %w", err)
		return nil, errors.Join(err, lockfile.Replace(stateDir+failureFile, []byte(err.Error())))
	}
	return awaitRoster(stateDir)
}

// Volunteer starts the agents unless they run, someone else is starting them, or that has failed lately.
func Volunteer(stateDir string, supervisor *process.Supervisor, charter func() (Charter, error)) {
	const retryAfter = 10 * time.Minute
	lock, err := lockfile.Lock(stateDir+startLock, lockfile.IfFree)
	if err != nil {
		return
	}
	defer func() { _ = lock.Close() }()
	if _, live := lockfile.ReadLive(stateDir + rosterFile); live || failureSince(stateDir, time.Now().Add(-retryAfter)) != nil {
		return
	}
	if err := startHub(supervisor, charter, lock); err != nil {
		_ = lockfile.Replace(stateDir+failureFile, []byte(err.Error())) // the step itself needs no agent
	}
}

// failureSince spares the launchers that queued behind a failed start from repeating it one by one.
func failureSince(stateDir string, since time.Time) error {
	if info, err := os.Stat(stateDir + failureFile); err != nil || info.ModTime().Before(since) {
		return nil
	}
	text, _ := os.ReadFile(stateDir + failureFile)
	return errors.New(string(text))
}

// awaitRoster waits only if a hub on another node was quicker, whose agent here leaves the roster.
func awaitRoster(stateDir string) (*Client, error) {
	for deadline := time.Now().Add(startLimit); time.Now().Before(deadline); time.Sleep(rosterPause) {
		if client, err := Find(stateDir); client != nil || err != nil {
			return client, err
		}
	}
	return nil, fmt.Errorf("the job's agents have not appeared; see %s", stateDir+logFile)
}

func startHub(supervisor *process.Supervisor, makeCharter func() (Charter, error), lock *os.File) error {
	charter, err := makeCharter()
	if err != nil {
		return err
	}
	return Detach(supervisor, HubFlag, encodeVersioned(&charter), lock)
}

// A detached process gets its input on descriptor 0, a lock on 3, and says on 4 how its start went.
const (
	lockDescriptor    = 3
	verdictDescriptor = 4
	started           = "started"
)

// Detach runs a hidden mode as an orphan that has none of the script's descriptors, and waits until it is ready.
// Being nobody's descendant keeps it from the signals that Slurm sends down the script's process tree.
func Detach(supervisor *process.Supervisor, flag string, input []byte, lock *os.File) error {
	verdict, verdictEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = verdict.Close() }()
	err = orphan(supervisor, flag, input, lock, verdictEnd)
	if _ = verdictEnd.Close(); err != nil {
		return err
	}
	switch text, _ := io.ReadAll(verdict); string(text) {
	case started:
		return nil
	case "":
		return fmt.Errorf("glaunch %s has died", flag)
	default:
		return errors.New(string(text))
	}
}

func orphan(supervisor *process.Supervisor, flag string, input []byte, lock, verdict *os.File) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	memory, err := unix.MemfdCreate("glaunch", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(memory) }()
	if _, err := unix.Pwrite(memory, input, 0); err != nil {
		return err
	}
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) // or the orphan would be ours
	defer func() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }()
	report := int(verdict.Fd())
	_, err = supervisor.Run(process.Command{
		Path: self, Args: []string{self, DetachFlag, flag}, Env: os.Environ(), Outlives: true,
		Files: []int{memory, report, report, lockDescriptor: int(lock.Fd()), verdictDescriptor: report},
	}, 0)
	return err
}

// RunDetach is the parent that a detached process loses at once.
func RunDetach(flag string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	command := exec.Command(self, flag)
	command.Stdin = os.Stdin
	command.ExtraFiles = []*os.File{os.NewFile(lockDescriptor, "lock"), os.NewFile(verdictDescriptor, "verdict")}
	return command.Start()
}

// Detached is a detached process's tie to the one that started it.
type Detached struct {
	Input   []byte
	Lock    *os.File
	verdict *os.File
}

// Inherit takes over what Detach has passed on.
func Inherit() *Detached {
	unix.CloseOnExec(lockDescriptor)
	unix.CloseOnExec(verdictDescriptor)
	var input bytes.Buffer
	_, _ = input.ReadFrom(os.Stdin) // a short input does not decode
	return &Detached{input.Bytes(), os.NewFile(lockDescriptor, "lock"), os.NewFile(verdictDescriptor, "verdict")}
}

// Report lets Detach return.
func (d *Detached) Report(err error) {
	text := started
	if err != nil {
		text = err.Error()
	}
	_, _ = d.verdict.WriteString(text) // the starter may have been killed
	_ = d.verdict.Close()
}
