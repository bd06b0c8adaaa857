// Package standin is squeue, scancel, sacct, sstat, scontrol and swait for jobs whose steps glaunch runs. Each asks the real
// command first, replaces the agents' step by glaunch's steps, and leaves every other call to the real one.
package standin

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

// errNotOurs sends a call to the real command, untouched. Nothing may have been printed or signalled before it.
var errNotOurs = errors.New("a call for the real command")

// call is one command line.
type call struct {
	slurm.Client
	name    string
	args    []string
	real    string // the path of Slurm's command
	open    opener
	release func() int
	cluster func() string // the name of this one, if it can be learnt
	now     time.Time
	stdout  *bufio.Writer
	stderr  io.Writer
	status  int
}

func commandNamed(name string) func(*call) error {
	return map[string]func(*call) error{"squeue": squeue, "scancel": scancel, "sacct": sacct, "sstat": sstat, "scontrol": scontrol, "swait": swait}[name]
}

// Exists tells whether a command has a stand-in.
func Exists(name string) bool { return commandNamed(name) != nil }

// Run is the stand-in of a name. It returns the exit status, unless it replaces this process with the real command.
func Run(name string, args []string, client slurm.Client, stdout, stderr io.Writer) int {
	c := &call{name: name, args: args, Client: client, open: ownLedger(client), now: time.Now(), stdout: bufio.NewWriter(stdout), stderr: stderr}
	err := c.run()
	if errors.Is(err, errNotOurs) {
		err = fmt.Errorf("cannot run %s: %w", c.real, c.Supervisor.Exec(c.real, append([]string{name}, args...), os.Environ()))
	}
	if err = errors.Join(err, c.stdout.Flush()); err != nil {
		c.fail(1, err.Error())
	}
	return c.status
}

func (c *call) run() (err error) {
	c.release, c.cluster = sync.OnceValue(c.askRelease), sync.OnceValue(c.ClusterName)
	if c.real, err = slurm.FindCommand(c.Env, c.name); err != nil {
		return err
	}
	return commandNamed(c.name)(c)
}

func (c *call) isLocal(cluster string) bool { return cluster == c.cluster() || c.cluster() == "" }

func (c *call) fail(status int, message string) {
	c.status = max(c.status, status)
	c.say("error: " + message)
}

func (c *call) say(message string) { c.relay(c.name + ": " + text.Printable(message) + "\n") }

// ask runs the real command.
func (c *call) ask(args ...string) (stdout, stderr string, err error) {
	messages, err := process.MemoryFile(nil)
	if err != nil {
		return "", "", err
	}
	defer messages.Close()
	output, err := c.Supervisor.Output(process.Command{
		Path: c.real, Args: append([]string{c.name}, args...), Env: os.Environ(), Files: []int{process.Null, process.Null, int(messages.Fd())},
	}, 0)
	said, _ := io.ReadAll(io.NewSectionReader(messages, 0, math.MaxInt64)) // memory does not fail
	return string(output), string(said), err
}

// relay writes messages after the output so far.
func (c *call) relay(messages string) {
	_ = c.stdout.Flush() // the error stays, and Run reports it
	_, _ = io.WriteString(c.stderr, messages)
}

// askRelease gives 2205 for "slurm 22.05.8". An answer that it cannot read counts as the newest release.
func (c *call) askRelease() int {
	answer, _, _ := c.ask("--version")
	_, version, _ := strings.Cut(answer, " ")
	if number, err := strconv.Atoi(strings.Replace(version[:min(5, len(version))], ".", "", 1)); err == nil {
		return number
	}
	return 9999
}
