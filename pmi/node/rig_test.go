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
	"sync"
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
	exchange    *pmi.Exchange
	servers     []*Server
	failures    chan string
	fences      atomic.Int32
	startHelper func(env []string, files []*os.File) (func(), error)

	mu      sync.Mutex
	watched map[int]func()
}

func newRig(t *testing.T, offer string, nodeOfRank ...int32) *rig {
	r := &rig{t: t, failures: make(chan string, 100), watched: map[int]func(){}}
	r.job = pmi.Job{Name: fmt.Sprint("test.", os.Getpid()), NodeOfRank: nodeOfRank, AppSizes: []int{1, len(nodeOfRank) - 1}}
	for _, node := range nodeOfRank {
		for int(node) >= len(r.job.Nodes) {
			r.job.Nodes = append(r.job.Nodes, fmt.Sprint("n", len(r.job.Nodes)))
		}
	}
	r.startHelper = func([]string, []*os.File) (func(), error) { return nil, errors.New("no helper") }
	r.exchange = pmi.NewExchange(r.job, func(node int, m *pmi.Message) { r.servers[node].Receive(m) }, r.fail)
	for node := range r.job.Nodes {
		r.servers = append(r.servers, r.start(node, offer))
	}
	return r
}

func (r *rig) start(node int, offer string) *Server {
	server, err := Start(Config{
		Job: r.job, Node: node, Offer: offer, ScratchDir: filepath.Join(r.t.TempDir(), "scratch"), Fail: r.fail, Watch: r.watch,
		StartHelper: func(env []string, files []*os.File) (func(), error) { return r.startHelper(env, files) },
		Send: func(m *pmi.Message) {
			if m.Kind == pmi.Fence {
				r.fences.Add(1)
			}
			r.exchange.Receive(node, m)
		},
	})
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(server.Close)
	return server
}

func (r *rig) fail(exitCode int, reason string) { r.failures <- fmt.Sprint(exitCode, " ", reason) }

func (r *rig) watch(fd int, ready func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watched[fd] = ready
}

// poll fires the watches that are due. Tests call it themselves, to choose whether an exit is seen first.
func (r *rig) poll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for fd, ready := range r.watched {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); n > 0 {
			delete(r.watched, fd)
			ready()
		}
	}
}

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

// task is a rank's end of PMI_FD.
type task struct {
	*rig
	rank   int
	env    []string
	socket *os.File
	in     *bufio.Reader
}

func (r *rig) attach(rank int) *task {
	env, fd, err := r.servers[r.job.NodeOfRank[rank]].Attach(rank)
	if err != nil {
		r.t.Fatal(err)
	}
	k := &task{rig: r, rank: rank, env: env}
	if fd >= 0 {
		_ = unix.SetNonblock(fd, true)
		k.socket = os.NewFile(uintptr(fd), "task")
		_ = k.socket.SetDeadline(time.Now().Add(patience))
		k.in = bufio.NewReader(k.socket)
		r.t.Cleanup(func() { _ = k.socket.Close() })
	}
	return k
}

func (r *rig) joinAll(version int) (tasks []*task) {
	for rank := range r.job.Size() {
		k := r.attach(rank)
		k.ask(fmt.Sprint("init pmi_version=", version), fmt.Sprintf("response_to_init rc=0 pmi_version=%d pmi_subversion=%d", version, 2-version))
		tasks = append(tasks, k)
	}
	return tasks
}

func (k *task) write(text string) { _, _ = k.socket.WriteString(text) }

func (k *task) say(line string) { k.write("cmd=" + line + "\n"); k.poll() }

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
	k.servers[k.job.NodeOfRank[k.rank]].Exited(k.rank)
	k.exchange.Exited(k.rank, code)
}
