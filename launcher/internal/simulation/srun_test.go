package simulation

// This file makes the test binary play srun.

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/agent"
	"glaunch/launcher/internal/cluster/allocation"
	"glaunch/launcher/internal/protocol"
)

const agentsPerProcess = 1000 // each has five descriptors

func TestMain(m *testing.M) {
	switch {
	case len(os.Args) > 1 && os.Args[1] == "srun":
		playSrun(os.Args[2:])
	case len(os.Args) > 1 && os.Args[1] == "agents":
		hostAgents(os.Args[2:])
	default:
		m.Run()
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// note leaves a process id where the test finds it.
func note(role string, pid int) {
	file := must(os.OpenFile(os.Getenv("GLAUNCH_SIMULATION")+"/"+role, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	defer file.Close()
	must(fmt.Fprintln(file, pid))
}

// playSrun gives the last node a process of its own, so that it can die alone.
func playSrun(args []string) {
	coordinator := os.Getppid()
	note("coordinator", coordinator)
	go func() {
		for os.Getppid() == coordinator {
			time.Sleep(100 * time.Millisecond)
		}
		os.Exit(0) // the job is over
	}()
	list := args[slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--nodelist=") })]
	names := must(hostlist.Expand(strings.TrimPrefix(list, "--nodelist=")))
	config, last := must(protocol.ReadAgentConfig(os.Stdin)), len(names)-1
	var hosts []*exec.Cmd
	for _, some := range append(slices.Collect(slices.Chunk(names[:last], agentsPerProcess)), names[last:]) {
		host := exec.Command(os.Args[0], append([]string{"agents"}, some...)...)
		host.Stdin, host.Stdout, host.Stderr = bytes.NewBufferString(config.Line()), os.Stdout, os.Stderr
		host.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		must(0, host.Start())
		note("agents", host.Process.Pid)
		hosts = append(hosts, host)
	}
	for _, host := range hosts {
		_ = host.Wait()
	}
}

func hostAgents(names []string) {
	config, hardware := must(protocol.ReadAgentConfig(os.Stdin)), must(allocation.Described("sockets=2,cores=32")).Nodes[0]
	stateDir := must(config.Run.Open("nodes"))
	var ends []<-chan struct{}
	for _, hardware.Name = range names {
		arrival, done, err := agent.Embed(config, hardware, stateDir, prepare)
		must(io.WriteString(os.Stdout, must(arrival, err).String()))
		ends = append(ends, done)
	}
	for _, done := range ends {
		<-done
	}
}
