package coordinator

// This file is the coordinator's process.

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/agent/client"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/ledger/file"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/lockfile"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/statedir"
	"glaunch/launcher/internal/sys/wire"
)

// rendezvousDescriptor is the listening socket, from the launcher that took it.
const rendezvousDescriptor = 3

// Run serves the job until its agents have ended.
func Run() error {
	file := os.NewFile(rendezvousDescriptor, "rendezvous")
	listener, err := net.FileListener(file)
	if err != nil {
		return fmt.Errorf("%s is for glaunch's own use: %w", protocol.CoordinatorMode, err)
	}
	defer listener.Close()
	_ = file.Close()
	h := &hosts{supervisor: process.NewSupervisor()}
	process.ShedLimits()
	h.supervisor.ReserveThreads(4)
	c, err := h.coordinate()
	if err != nil {
		go wire.Credential{}.Serve(listener, h.handler(func(protocol.TableRequest) (*protocol.NodeTable, error) { return nil, err }).Serve)
		time.Sleep(linger)
		return err
	}
	go wire.Credential{}.Serve(listener, h.handler(c.ask).Serve)
	h.keepHistory(c)
	select {
	case <-c.ended:
	case <-h.abandoned():
	}
	return nil
}

// keepHistory does an agent's work where the ledger's host has none, as under salloc.
func (h *hosts) keepHistory(c *coordinator) {
	table, err := c.ask(protocol.TableRequest{})
	if _, isNode := h.Facts.Node(h.Here); err != nil || table == nil || table.Ledger.Name != h.Here || isNode {
		return
	}
	if books, err := h.ledger(); err == nil { // else the steps report it
		books.Keep(h.Keeping, h.Facts.Site.KillWait, c.ended, func(err error) { h.note("the history is not kept: %v", err) })
	}
}

func (h *hosts) coordinate() (*coordinator, error) {
	input, err := io.ReadAll(os.Stdin)
	if err = errors.Join(err, codec.Decode(input, &h.CoordinatorConfig)); err != nil {
		return nil, fmt.Errorf("the coordinator cannot read its configuration: %w", err)
	}
	if h.stateDir, err = h.Run.Open(h.Here); err != nil {
		return nil, err
	}
	if h.log, err = os.OpenFile(statedir.Folder(h.stateDir).Path(statedir.AgentLog), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return nil, err
	}
	if h.self, err = os.Executable(); err != nil {
		return nil, err
	}
	if h.credential, err = wire.NewCredential(); err != nil {
		return nil, err
	}
	if h.Srun != "" {
		leaveDirectory()
		h.srunEnv = slurm.AgentEnvironment(os.Environ(), h.Facts.Leader)
		h.plugins = slurm.PluginSurvey{Client: slurm.Client{Env: os.LookupEnv, Supervisor: h.supervisor}, Srun: h.Srun, SrunEnv: h.srunEnv}
	}
	ledgerHost := protocol.LedgerHost{Name: cmp.Or(h.Facts.BatchHost, h.Here), StateDir: h.stateDir, Mounts: protocol.Mounts()}
	if _, isNode := h.Facts.Node(ledgerHost.Name); isNode { // its agent tells the rest
		ledgerHost = protocol.LedgerHost{Name: ledgerHost.Name}
	}
	c := newCoordinator(h, h.Here, protocol.NodeTable{Credential: h.credential, Ledger: ledgerHost, Job: h.Job, Site: h.Facts.Site})
	h.cleanUp, h.onCancelled, h.onNodeFailure = client.CleanUpThrough(c.ask, h.Here), c.noteCancelled, c.noteNodeFailure
	h.nodes, h.logins = h.Facts.Nodes, make(chan struct{}, 2)
	h.ledger = sync.OnceValues(func() (*file.Ledger, error) { return file.Open(h.stateDir, h.cleanUp) })
	c.startAll(h.Facts)
	return c, nil
}

// leaveDirectory lets the script remove the folder of its first step, in which srun would then refuse to run.
func leaveDirectory() {
	if conf := os.Getenv("SLURM_CONF"); conf != "" {
		absolute, _ := filepath.Abs(conf)
		_ = os.Setenv("SLURM_CONF", cmp.Or(absolute, conf))
	}
	_ = os.Chdir("/")
}

// abandoned ends a job that has no Slurm to end it: once the shell that began it is gone and no launcher runs.
func (h *hosts) abandoned() <-chan *os.File {
	if h.Shell == 0 {
		return nil
	}
	last := make(chan *os.File)
	go func() {
		for time.Sleep(time.Second); h.Shell > 1 && unix.Kill(h.Shell, 0) == nil; {
			time.Sleep(time.Second)
		}
		users, _ := lockfile.Lock(statedir.Folder(h.stateDir).Path(statedir.Launchers), lockfile.Exclusive)
		last <- users
	}()
	return last
}
