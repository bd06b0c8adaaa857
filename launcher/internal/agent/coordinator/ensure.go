package coordinator

// This file starts the coordinator, once, however many launchers ask together: whoever
// takes its seat starts it, and the others wait in the seat's queue for its answer.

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

	"glaunch/engine"
	"glaunch/launcher/internal/agent"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/ledger/file"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/lockfile"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/statedir"
	"glaunch/launcher/internal/sys/wire"
)

// Mode is the first argument that makes glaunch a coordinator.
const Mode = "--glaunch-coordinator"

const seatDescriptor = 3

// Config is what a coordinator is to do.
type Config struct {
	Scope  string // names the job in seats
	Here   string
	Folder agent.Folder
	Job    engine.Allocation // without nodes
	Facts  slurm.Facts
	Srun   string   // the real one; or else
	SSH    []string // the command before the host's name
	Shell  int      // with SSH, the process whose end ends the job
}

// EnsureAgents returns a Directory that starts a coordinator whenever this host knows of none.
func EnsureAgents(scope, here string, supervisor *process.Supervisor, configure func() (Config, error)) agent.Directory {
	const mostStarts = 3
	return func(query agent.Query) (*agent.Roster, error) {
		for starts := 0; ; {
			if roster, err := agent.Lookup(scope, here, query); roster != nil || err != nil {
				return roster, err
			}
			if starts == mostStarts {
				return nil, errors.New("the job's coordinator keeps ending as soon as it has started")
			}
			seat, err := agent.CoordinatorSeat(scope, here).Take()
			if seat != nil {
				starts++
				err = startOn(seat, supervisor, configure)
			} else {
				time.Sleep(5 * time.Millisecond) // its holder is just starting or ending
			}
			if err != nil {
				return nil, err
			}
		}
	}
}

func startOn(seat *net.UnixListener, supervisor *process.Supervisor, configure func() (Config, error)) error {
	defer seat.Close()
	config, err := configure()
	if err != nil {
		return err
	}
	file, err := seat.File()
	if err != nil {
		return err
	}
	defer file.Close()
	if err := supervisor.StartDaemon(Mode, codec.Encode(nil, &config), file); err != nil {
		return fmt.Errorf("cannot start the job's coordinator: %w", err)
	}
	return nil
}

// Run serves the job until its agents have ended.
func Run() error {
	file := os.NewFile(seatDescriptor, "seat")
	seat, err := net.FileListener(file)
	if err != nil {
		return fmt.Errorf("%s is for glaunch's own use: %w", Mode, err)
	}
	defer seat.Close()
	_ = file.Close()
	h := &hosts{supervisor: process.NewSupervisor()}
	process.ShedLimits()
	h.supervisor.ReserveThreads(4)
	c, err := h.coordinate()
	if err != nil {
		go wire.Secret{}.Serve(seat, func(link *wire.Link) {
			agent.ServeSeat(link, func(agent.Query) (*agent.Roster, error) { return nil, err })
		})
		time.Sleep(linger)
		return err
	}
	go wire.Secret{}.Serve(seat, func(link *wire.Link) { agent.ServeSeat(link, c.ask) })
	select {
	case <-c.ended:
	case <-h.abandoned():
	}
	return nil
}

func (h *hosts) coordinate() (*coordinator, error) {
	input, err := io.ReadAll(os.Stdin)
	if err = errors.Join(err, codec.Decode(input, &h.Config)); err != nil {
		return nil, fmt.Errorf("the coordinator cannot read its configuration: %w", err)
	}
	if h.stateDir, err = h.Folder.Open(h.Here); err != nil {
		return nil, err
	}
	if h.log, err = os.OpenFile(statedir.Folder(h.stateDir).Path(statedir.AgentLog), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return nil, err
	}
	if h.self, err = os.Executable(); err != nil {
		return nil, err
	}
	if h.secret, err = wire.NewSecret(); err != nil {
		return nil, err
	}
	if h.Srun != "" {
		leaveDirectory()
		h.srunEnv = slurm.AgentEnvironment(os.Environ(), h.Facts.Leader)
	}
	home := agent.Home{Host: cmp.Or(h.Facts.BatchHost, h.Here), StateDir: h.stateDir, Mounts: agent.Mounts()}
	if _, isNode := h.Facts.Node(home.Host); isNode { // its agent tells the rest
		home = agent.Home{Host: home.Host}
	}
	c := newCoordinator(h, h.Here, agent.Roster{Secret: h.secret, Home: home, Job: h.Job, Site: h.Facts.Site})
	h.sweeper, h.onCancelled = agent.Sweeper(c.ask, h.Here), c.noteCancelled
	h.ledger = sync.OnceValues(func() (*file.Ledger, error) { return file.Open(h.stateDir, h.sweeper) })
	tolerated := len(h.Facts.Nodes)
	if h.Srun == "" { // a host that was never reached is likelier mistyped than down
		tolerated = 0
	}
	c.startAll(h.Facts.Nodes, tolerated)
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
