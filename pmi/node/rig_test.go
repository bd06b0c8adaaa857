package node

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/pmi"
)

const patience = 20 * time.Second

// rig is a launcher in miniature: an exchange and a server a node, joined by direct calls.
type rig struct {
	t           *testing.T
	job         pmi.Job
	layout      pmi.Layout
	exchange    *pmi.Exchange
	servers     []*Server
	failures    chan string
	fences, pid atomic.Int32 // pid is every task's
	spawns      chan *pmi.Spawn
	startHelper func(env []string, files []*os.File) (func(), error)
	warnings    chan string
}

// newRig completes the config for each node.
func newRig(t *testing.T, config Config, nodeOfRank ...int32) *rig {
	r := &rig{t: t, failures: make(chan string, 100), warnings: make(chan string, 100)}
	r.layout.NodeOfRank = nodeOfRank
	for _, node := range nodeOfRank {
		for int(node) >= len(r.layout.Nodes) {
			r.layout.Nodes = append(r.layout.Nodes, fmt.Sprint("n", len(r.layout.Nodes)))
		}
	}
	r.job = pmi.NewJob(fmt.Sprint("test.", os.Getpid()), r.layout, 1, len(nodeOfRank)-1)
	r.startHelper = func([]string, []*os.File) (func(), error) { return nil, errors.New("no helper") }
	r.exchange = pmi.NewExchange(r.job, func(node int, m *pmi.Message) { r.servers[node].Receive(m) }, r.fail)
	r.spawns = make(chan *pmi.Spawn, 10)
	r.exchange.OnSpawn(func(s *pmi.Spawn) { r.spawns <- s })
	for node := range r.layout.Nodes {
		r.servers = append(r.servers, r.start(node, config))
	}
	return r
}

func (r *rig) start(node int, c Config) *Server {
	c.Node = pmi.Node{Index: node, Name: r.layout.Nodes[node], Ranks: len(r.layout.RanksByNode()[node])}
	c.Job, c.ScratchDir = r.job, filepath.Join(r.t.TempDir(), "scratch")
	c.PID = func(int) int { return int(r.pid.Load()) }
	c.Fail, c.Warn = r.fail, func(reason string) { r.warnings <- reason }
	c.StartHelper = func(env []string, files []*os.File) (func(), error) { return r.startHelper(env, files) }
	c.Send = func(m *pmi.Message) {
		if m.Kind == pmi.Fence {
			r.fences.Add(1)
		}
		r.exchange.Receive(node, m)
	}
	server, err := Start(c)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(server.Close)
	return server
}

func (r *rig) fail(exitCode int, reason string) { r.failures <- fmt.Sprint(exitCode, " ", reason) }

func (r *rig) wantFailure(want string) {
	r.t.Helper()
	select {
	case got := <-r.failures:
		if code, text, _ := strings.Cut(want, " "); !strings.HasPrefix(got, code+" ") || !strings.Contains(got, text) {
			r.t.Errorf("failed with %q, want %q", got, want)
		}
	case <-time.After(patience):
		r.t.Fatalf("no failure, want %q", want)
	}
}

func (r *rig) wantNoFailure() {
	r.t.Helper()
	if len(r.failures) > 0 {
		r.t.Errorf("failed with %q", <-r.failures)
	}
}

// task is a program that a rank runs.
type task struct {
	*rig
	rank   int
	env    []string
	socket *os.File
	in     *bufio.Reader
}

func (r *rig) attach(rank int) *task {
	env, fd, err := r.servers[r.layout.NodeOfRank[rank]].Attach(rank)
	if err != nil {
		r.t.Fatal(err)
	}
	k := &task{rig: r, rank: rank, env: env}
	if k.variable("PMI_FD") != "" {
		k.use(fd)
	}
	return k
}

func (k *task) variable(name string) string {
	for _, variable := range k.env {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

func (k *task) use(fd int) {
	_ = unix.SetNonblock(fd, true)
	socket := os.NewFile(uintptr(fd), "task")
	_ = socket.SetDeadline(time.Now().Add(patience))
	k.socket, k.in = socket, bufio.NewReader(socket)
	k.t.Cleanup(func() { _ = socket.Close() })
}

// callAs is another program of the task, which connects to the port that a variable ends with.
func (k *task) callAs(uid int, name string) *task {
	k.t.Helper()
	address := k.variable(name)
	port, _ := strconv.Atoi(address[strings.LastIndexByte(address, ':')+1:])
	fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err := unix.Fchown(fd, uid, -1); err != nil {
		k.t.Skip("needs root, to own a socket as another user")
	}
	if err := unix.Connect(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}); err != nil {
		k.t.Fatal(err)
	}
	program := *k
	program.use(fd)
	return &program
}

func (k *task) call(name string) *task { return k.callAs(os.Geteuid(), name) }

// greet starts a program of PMI-1, and expects its place.
func (k *task) greet(rank, size int) *task {
	k.t.Helper()
	program := k.call("PMI_PORT")
	program.say("initack pmiid=" + k.variable("PMI_ID"))
	program.hearPlace(rank, size)
	return program
}

func (k *task) hearPlace(rank, size int) {
	k.t.Helper()
	for _, line := range []string{"initack", fmt.Sprint("set size=", size), fmt.Sprint("set rank=", rank), "set debug=0"} {
		k.hear(line)
	}
}

func (k *task) join(version int) *task {
	k.t.Helper()
	switch {
	case k.socket != nil:
	case version == 1:
		k = k.greet(k.rank, k.job.Size)
	default:
		k = k.call("PMI_PORT")
	}
	k.ask(fmt.Sprint("init pmi_version=", version), fmt.Sprintf("response_to_init rc=0 pmi_version=%d pmi_subversion=%d", version, 2-version))
	if version == 2 {
		k.ask2(fmt.Sprintf("fullinit;srcid=%d;", k.rank), fmt.Sprintf("fullinit-response;pmi-version=2;pmi-subversion=0;rank=%d;size=%d;appnum=%d;"+
			"debugged=FALSE;pmiverbose=FALSE;rc=0;", k.rank, k.job.Size, k.job.App(k.rank)))
	}
	return k
}

func (r *rig) joinAll(version int) (tasks []*task) {
	for rank := range r.job.Size {
		tasks = append(tasks, r.attach(rank).join(version))
	}
	return tasks
}

func (k *task) wantHangUp() {
	k.t.Helper()
	if got, err := k.in.ReadString('\n'); got != "" || errors.Is(err, os.ErrDeadlineExceeded) {
		k.t.Errorf("got %q, %v; want the connection closed", got, err)
	}
}

func (k *task) write(text string) { _, _ = k.socket.WriteString(text) }

func (k *task) say(line string) { k.write("cmd=" + line + "\n") }

func (k *task) hear(want string) {
	k.t.Helper()
	if got, err := k.in.ReadString('\n'); got != "cmd="+want+"\n" {
		k.t.Fatalf("rank %d heard %q, %v; want %q", k.rank, got, err, want)
	}
}

func (k *task) ask(line, want string) { k.t.Helper(); k.say(line); k.hear(want) }

func (k *task) say2(body string) { k.write(fmt.Sprintf("%-6dcmd=%s", len(body)+4, body)) }

func (k *task) hear2(want string) {
	k.t.Helper()
	header, _ := io.ReadAll(io.LimitReader(k.in, 6))
	size, _ := strconv.Atoi(strings.TrimSpace(string(header)))
	if got, err := io.ReadAll(io.LimitReader(k.in, int64(size))); string(got) != "cmd="+want {
		k.t.Fatalf("rank %d heard %q, %v; want %q", k.rank, got, err, want)
	}
}

func (k *task) ask2(body, want string) { k.t.Helper(); k.say2(body); k.hear2(want) }

// exit leaves the socket open, as a task's child would.
func (k *task) exit(code int) {
	k.servers[k.layout.NodeOfRank[k.rank]].Exited(k.rank, code)
	k.exchange.Exited(k.rank, code)
}
