package agent

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/agent/client"
	"glaunch/launcher/internal/cluster/allocation"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/ledger/file"
	"glaunch/launcher/internal/ledger/remote"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/statedir"
	"glaunch/launcher/internal/sys/streams"
	"glaunch/launcher/internal/sys/wire"
	"glaunch/launcher/internal/taskenv"
)

var supervisor = sync.OnceValue(process.NewSupervisor)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// testJob is real agents in this process, with the test as their coordinator. n1 is this host, and n2 is reached over loopback.
type testJob struct {
	*testing.T
	config     protocol.AgentConfig
	credential wire.Credential // the coordinator's
	client     *client.Client

	mutex     sync.Mutex
	roster    protocol.NodeTable
	agents    map[string]*agent
	links     map[string]*wire.Link
	down      string // gets no successor
	queries   int
	ledgerDir string // on the coordinator's host
}

func newJob(t *testing.T) *testJob {
	j := &testJob{T: t, credential: must(wire.NewCredential()), agents: map[string]*agent{}, links: map[string]*wire.Link{}}
	j.config = protocol.AgentConfig{Issuer: j.credential.Issuer, Scope: t.TempDir()}
	j.roster = protocol.NodeTable{Credential: j.credential, Members: []protocol.Member{{Name: "n1"}, {Name: "n2"}}, Site: slurm.Site{NodeTimeout: time.Minute}}
	j.mutex.Lock()
	for index := range j.roster.Members {
		j.start(&j.roster.Members[index])
	}
	j.mutex.Unlock()
	j.client = client.New(must(j.ask(protocol.TableRequest{})), j.ask, "n1", client.Seen{})
	return j
}

func (j *testJob) enrol(coordinator wire.Credential, member *protocol.Member) (*agent, *wire.Link, protocol.Enrolled) {
	config := protocol.AgentConfig{Issuer: coordinator.Issuer, Scope: j.config.Scope}
	hardware := must(allocation.Described("cores=1")).Nodes[0]
	hardware.Name = member.Name
	a := newAgent(config, hardware, must(statedir.Run{Base: j.config.Scope, Name: "job"}.Open(member.Name)), supervisor(),
		func(*node.Host) []node.Plugin { return []node.Plugin{probe.Node()} })
	arrival, _ := protocol.ParseArrival("Welcome" + must(a.listen()).String())
	member.Status, member.Socket, member.Address = protocol.Up, arrival.Socket, "127.0.0.1:"+arrival.Port
	var answer protocol.Enrolled
	link, err := client.Open(context.Background(), coordinator, member, "n1", 0, protocol.Control, &protocol.Enrolment{Allocation: slurm.NodeAllocation{Node: member.Name}, LedgerHost: "n2"}, &answer)
	if err != nil {
		j.Fatal(err)
	}
	j.Cleanup(link.Close)
	return a, link, answer
}

func (j *testJob) start(member *protocol.Member) {
	a, link, answer := j.enrol(j.credential, member)
	j.agents[member.Name], j.links[member.Name], j.roster.Hardware = a, link, []engine.Node{answer.Hardware}
	if member.Name == answer.Ledger.Name {
		j.roster.Ledger = answer.Ledger
	}
	caller := *member
	go func() {
		for event := protocol.Retired; link.Receive(&event) == nil; {
			if event == protocol.WantsCall {
				go rpc.Handler(j.serve).Serve(must(client.Open(context.Background(), j.credential, &caller, "login", 0, protocol.CallingBack, nil, nil)))
			}
		}
	}()
}

func (j *testJob) serve(service protocol.Service, link *wire.Link) {
	if service == protocol.GetTable {
		rpc.Answer(link, j.ask)
		return
	}
	rpc.Reply(link, nil)
	j.mutex.Lock()
	dir := j.ledgerDir
	j.mutex.Unlock()
	_ = remote.Serve(link, dir, nil)
}

// linksTo yields the agent's ends of the links that come for a node from now on.
func (j *testJob) linksTo(name string) <-chan *wire.Link {
	a, links, listener := j.agents[name], make(chan *wire.Link, 16), must(net.Listen("tcp", "127.0.0.1:0"))
	j.Cleanup(func() { _ = listener.Close() })
	go a.credential.Serve(listener, func(link *wire.Link) { links <- link; a.handle(link) })
	j.roster.Members[name[1]-'1'].Address = listener.Addr().String()
	j.client = client.New(new(j.roster), j.ask, "n1", client.Seen{})
	return links
}

func (j *testJob) ask(query protocol.TableRequest) (*protocol.NodeTable, error) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.queries++
	j.roster.Members = slices.Clone(j.roster.Members)
	for _, loss := range query.Lost {
		member := &j.roster.Members[loss.Node[1]-'1']
		if j.links[loss.Node].Close(); loss.Node == j.down {
			member.Status, member.Trouble = protocol.Down, "it is off"
		} else if member.Socket == loss.Socket {
			j.start(member)
		}
	}
	table := j.roster
	if query.PublicKey != nil {
		table.Credential.Key, table.Credential.Certificate = nil, must(j.credential.Certify(query.PublicKey))
	}
	return &table, nil
}

func (j *testJob) describe(script string, nodes ...string) (*protocol.Step, []protocol.Part) {
	all, plan := protocol.Stream{Route: streams.Route{Rank: streams.EveryRank}}, engine.Plan{Tasks: len(nodes)}
	var parts []protocol.Part
	for index, name := range nodes {
		plan.Nodes = append(plan.Nodes, engine.NodePlan{Holding: engine.Holding{Node: name}, Tasks: []engine.Task{{Rank: index}}})
		parts = append(parts, protocol.Part{Index: index, Plan: plan.Nodes[index]})
	}
	step := &protocol.Step{
		Key: process.NewStepKey(), Layout: protocol.LayoutOf(&plan), KillWait: time.Minute,
		Programs: []protocol.Program{{
			Component: taskenv.Component{Env: []string{"PATH=" + os.Getenv("PATH")}}, Command: []string{"sh", "-c", script},
			Dir: j.config.Scope, Input: all, Output: all,
		}},
	}
	return step, parts
}

func (j *testJob) prepare(script string, report protocol.EventHandler, nodes ...string) (*protocol.Step, []protocol.Handle, error) {
	step, parts := j.describe(script, nodes...)
	handles, err := j.client.Prepare(j.Context(), step, parts, func(_ int, news protocol.Event) { report(news) })
	return step, handles, err
}

func (j *testJob) run(script, name string, report protocol.EventHandler) (*protocol.Step, protocol.Handle) {
	step, handles, err := j.prepare(script, report, name)
	if err != nil {
		j.Fatal(err)
	}
	handles[0].Send(protocol.Request{Kind: protocol.Start})
	return step, handles[0]
}

// kinds passes on the reports of some kinds.
func kinds(wanted ...protocol.EventKind) (chan protocol.Event, protocol.EventHandler) {
	reports := make(chan protocol.Event, 16)
	return reports, func(news protocol.Event) {
		if slices.Contains(wanted, news.Kind) {
			reports <- news
		}
	}
}

func TestStreamsCrossIntact(t *testing.T) {
	j := newJob(t)
	for _, name := range []string{"n1", "n2"} {
		var got bytes.Buffer
		ended, onEnd := kinds(protocol.Ended)
		_, handle := j.run("cat", name, func(news protocol.Event) {
			if onEnd(news); news.Kind == protocol.Output {
				got.Write(news.Data)
			}
		})
		piece := []byte(strings.Repeat("some text\n", 5000))
		for range 40 {
			handle.Send(protocol.Request{Kind: protocol.Input, Data: piece})
		}
		handle.Send(protocol.Request{Kind: protocol.Input})
		if <-ended; !bytes.Equal(got.Bytes(), bytes.Repeat(piece, 40)) {
			t.Errorf("%s gave %d bytes", name, got.Len())
		}
	}
}

func TestBlockedStreamsHoldUpNoSignalOrExit(t *testing.T) {
	flowing, unblock := make(chan struct{}), make(chan struct{})
	noteFlow := sync.OnceFunc(func() { close(flowing) })
	others, onOther := kinds(protocol.Exited, protocol.Ended)
	_, handle := newJob(t).run("exec yes", "n2", func(news protocol.Event) {
		if onOther(news); news.Kind == protocol.Output {
			noteFlow()
			<-unblock
		}
	})
	go func() {
		for range 100 {
			handle.Send(protocol.Request{Kind: protocol.Input, Data: make([]byte, 64<<10)})
		}
	}()
	<-flowing
	handle.Send(protocol.UserSignal(syscall.SIGUSR1).Request())
	if exit := <-others; exit.Kind != protocol.Exited || exit.Exit.Status.Signal() != syscall.SIGUSR1 {
		t.Errorf("%+v", exit)
	}
	close(unblock)
	if last := <-others; last.Kind != protocol.Ended {
		t.Errorf("%+v", last)
	}
}

func TestOtherVersionsAndNodesAreRefused(t *testing.T) {
	j := newJob(t)
	for want, hello := range map[string]protocol.Hello{"another version": {Version: 1}, "leads to n1": {Version: protocol.Version, Node: "n2"}} {
		link := must(j.credential.Dial(t.Context(), j.roster.Members[0].Socket, j.roster.Members[0].Address, wire.Session{}))
		var refusal *protocol.Error
		if link.Send(&hello); link.Receive(&refusal) != nil || !strings.Contains(refusal.Text, want) {
			t.Errorf("want %q, got %q", want, refusal)
		}
		link.Close()
	}
	if got, err := protocol.ReadAgentConfig(strings.NewReader(j.config.Line())); err != nil || got.Scope != j.config.Scope {
		t.Error(got, err)
	}
	if _, err := protocol.ReadAgentConfig(strings.NewReader("1 AAAA\n")); !strings.Contains(err.Error(), "another version") {
		t.Error(err)
	}
}

func TestAfterTheJobsSIGTERMOldStepsGoOnAndNewOnesGetANewAgent(t *testing.T) {
	j := newJob(t)
	old := j.agents["n1"]
	reports, report := kinds(protocol.Output, protocol.Exited)
	_, survivor := j.run(`trap "echo saving" TERM; echo up; until read line; do :; done`, "n1", report)
	<-reports
	old.hear(protocol.JobSignal(syscall.SIGTERM, protocol.FromShim))
	if got := <-reports; string(got.Data) != "saving\n" {
		t.Errorf("%+v", got)
	}
	j.run("exit 3", "n1", report)
	if got := <-reports; got.Exit.Status.ExitStatus() != 3 || j.agents["n1"] == old {
		t.Errorf("%+v", got)
	}
	survivor.Send(protocol.Request{Kind: protocol.Input, Data: []byte("\n")})
	if got := <-reports; got.Exit.Status != 0 {
		t.Errorf("%+v", got)
	}
	<-old.done
}

func TestNoTaskStartsWhileANodeOfItsStepIsDown(t *testing.T) {
	j := newJob(t)
	j.down = "n2"
	j.agents["n2"].retire()
	if _, _, err := j.prepare("touch ran", func(protocol.Event) {}, "n1", "n2"); !errors.Is(err, protocol.ErrUnavailable) {
		t.Fatal(err)
	}
	j.agents["n1"].retire()
	<-j.agents["n1"].done
	if _, err := os.Stat(j.config.Scope + "/ran"); err == nil {
		t.Error("a task ran")
	}
	if job, health := j.client.Allocation(); len(job.Nodes) != 2 || !health.IsDown("n2") || health.Trouble != "it is off" {
		t.Error(job, health)
	}
}

func TestTheTasksOfALostLinkAreEnded(t *testing.T) {
	j := newJob(t)
	reports, report := kinds(protocol.Output, protocol.Lost)
	links := j.linksTo("n2")
	step, _ := j.run("setsid sleep 100 & echo up; wait", "n2", report)
	<-reports
	if reply := must(probe.Through(j.client.Open)("n2", probe.Request{Steps: []process.StepKey{step.Key}})); len(reply.Ranks) != 1 {
		t.Errorf("%+v", reply)
	}
	(<-links).Close()
	if got, left := <-reports, must(process.Tracker{Key: step.Key}.Processes()); got.Error.Text != "the agent on n2 has ended" || len(left) > 0 {
		t.Errorf("%+v left %v", got, left)
	}
}

func TestAJobIsFoundByItsSocket(t *testing.T) {
	j := newJob(t)
	for range 3 {
		if roster := must(client.Lookup(j.config.Scope, "n2")(protocol.TableRequest{})); roster == nil || len(roster.Members) != 2 {
			t.Fatal(roster)
		}
	}
	j.mutex.Lock()
	if j.queries != 2 {
		t.Errorf("the agent asked its coordinator %d times", j.queries-1)
	}
	j.mutex.Unlock()
	if must(client.Lookup(j.config.Scope, "login")(protocol.TableRequest{})) != nil {
		t.Error("a host without a daemon has the table")
	}
	second := must(wire.NewCredential())
	if _, _, answer := j.enrol(second, &protocol.Member{Name: "n1"}); answer.Rival == nil || !answer.Rival.Credential.IsOf(j.credential) || answer.Rival.Credential.Key != nil {
		t.Errorf("a second coordinator got %+v", answer)
	}
}

func TestTheLedgerIsServedAtItsHome(t *testing.T) {
	j := newJob(t)
	books := must(j.client.Ledger())
	booking := must(books.Book(t.Context(), protocol.BookingRequest{Allocation: j.roster.Allocation(0), Requests: []engine.Request{{}}, Key: 1}, nil))
	if len(must(file.Peek(j.roster.Ledger.StateDir)).Held) == 0 {
		t.Error("the booking is not in the file on n2")
	}
	if err := books.Release(booking.StepID, protocol.Outcome{}); err != nil {
		t.Error(err)
	}
}

func TestAdditionsAreWhatTheAgentGained(t *testing.T) {
	given := []string{"PATH=/bin", "HOME=/home"}
	found := findAdditions(given, []string{"PATH=/x:/bin", "HOME=/home", "SCRATCH=/n1", "TMPDIR=/tmp", "SLURM_JOB_USER=me", "SLURM_PROCID=9", "RANK0=yes"})
	prolog := t.TempDir() + "/prolog"
	if err := os.WriteFile(prolog, []byte("#!/bin/sh\necho export RANK0=yes"), 0o700); err != nil {
		t.Fatal(err)
	}
	found.dropPrologs(supervisor(), prolog, given)
	got := strings.Join(found.apply([]string{"TMPDIR=/mine", "PATH=/mine"}), " ")
	if want := "TMPDIR=/mine PATH=/mine SCRATCH=/n1 SLURM_JOB_USER=me"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnAgentWhoseShimDiesEndsItsTasksWithoutBlamingThem(t *testing.T) {
	j := newJob(t)
	reports, report := kinds(protocol.Output, protocol.Exited, protocol.GotSignal)
	step, _ := j.run(`trap "" USR1; echo up; exec sleep 100`, "n1", report)
	<-reports
	own, shims, returned := make(chan syscall.Signal), make(chan syscall.Signal), make(chan struct{})
	go func() { j.agents["n1"].followSignals(own, shims); close(returned) }()
	own <- syscall.SIGUSR1
	shims <- syscall.SIGUSR1
	if got := <-reports; got.Signal.Number != syscall.SIGUSR1 {
		t.Errorf("%+v", got)
	}
	close(shims)
	if <-returned; len(reports) > 0 || len(must(process.Tracker{Key: step.Key}.Processes())) > 0 {
		t.Error("a task was reported, or lives on")
	}
}

func TestAnAgentThatNobodyEnrolsEnds(t *testing.T) {
	j := newJob(t)
	j.agents["n1"].dismiss()
	unwanted := newAgent(j.config, engine.Node{}, "", nil, nil)
	unwanted.dismiss()
	if <-unwanted.done; j.agents["n1"].isRetired() {
		t.Error("an enrolled agent was dismissed")
	}
}

func TestACleanUpEndsTheTasksOfAKilledLauncher(t *testing.T) {
	j := newJob(t)
	reports, report := kinds(protocol.Output, protocol.Exited)
	step, _ := j.run("echo up; exec sleep 100", "n1", report)
	<-reports
	j.down = "n2"
	j.agents["n2"].retire()
	if err := j.agents["n1"].cleanUp(step.Key, []string{"n1", "n2", "n1"}); err != nil {
		t.Errorf("a node that is down is no failure, but got %v", err)
	}
	if got := <-reports; got.Exit.Status.Signal() != syscall.SIGKILL {
		t.Errorf("%+v", got)
	}
}

func TestALedgerOutsideTheJobIsReachedThroughAnAgent(t *testing.T) {
	j := newJob(t)
	roster, dir := j.roster, must(statedir.Run{Base: j.config.Scope, Name: "job"}.Open("login"))
	j.mutex.Lock()
	roster.Ledger, j.ledgerDir = protocol.LedgerHost{Name: "login"}, dir
	j.mutex.Unlock()
	books := must(client.New(&roster, j.ask, "n1", client.Seen{}).Ledger())
	booking := must(books.Book(t.Context(), protocol.BookingRequest{Allocation: roster.Allocation(0), Requests: []engine.Request{{}}, Key: 1}, nil))
	if len(must(file.Peek(dir)).Held) == 0 || books.Release(booking.StepID, protocol.Outcome{}) != nil {
		t.Error("the booking is not in the file on the login host")
	}
}

// heldRunner stops each step as the agent takes it in, and notes the orders that it gets.
type heldRunner struct {
	arrived, goOn chan struct{}
	orders        chan protocol.RequestKind // closed when the launcher is lost
	report        protocol.EventHandler
}

func holdSteps(a *agent) *heldRunner {
	held := &heldRunner{arrived: make(chan struct{}), goOn: make(chan struct{}), orders: make(chan protocol.RequestKind, 4)}
	a.mutex.Lock() // which the agent takes for each call, so that the race detector sees the order
	defer a.mutex.Unlock()
	a.prepare = held.Prepare
	return held
}

func (h *heldRunner) Prepare(_ *protocol.Step, _ *protocol.Part, _ *engine.Node, report protocol.EventHandler) (node.Prepared, error) {
	h.report = report
	close(h.arrived)
	<-h.goOn
	return h, nil
}

func (h *heldRunner) Send(order protocol.Request) { h.orders <- order.Kind }

func (h *heldRunner) LoseLauncher() {
	h.report(protocol.Event{Kind: protocol.Ended})
	close(h.orders)
}

func TestAStepThatIsCancelledAsItStartsKeepsItsTasks(t *testing.T) {
	j := newJob(t)
	held := holdSteps(j.agents["n1"])
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-held.arrived
		cancel()
		close(held.goOn)
	}()
	step, parts := j.describe("true", "n1")
	_, err := j.client.Prepare(ctx, step, parts, func(int, protocol.Event) {})
	if err != nil {
		t.Fatalf("its resources would pass on while its tasks run: %v", err)
	}
	if got := <-held.orders; got != protocol.Start {
		t.Errorf("the first order was %v", got)
	}
}

func TestNoTaskStartsForALauncherThatIsGone(t *testing.T) {
	j := newJob(t)
	held := holdSteps(j.agents["n1"])
	step, parts := j.describe("true", "n1")
	link := must(client.Connect(t.Context(), j.credential, &j.roster.Members[0], "n1"))
	link.Send(&protocol.Hello{Version: protocol.Version, Service: protocol.RunStep}, &protocol.Assignment{Step: codec.Encode(nil, step), Part: parts[0], AtOnce: true})
	<-held.arrived
	link.Close()
	close(held.goOn)
	for got := range held.orders {
		t.Errorf("the tasks had the order %v", got)
	}
}

func TestAnAgentKeepsItsTableUntilALaterGenerationIsKnown(t *testing.T) {
	j := newJob(t)
	a, generation := j.agents["n2"], func() uint64 { return must(j.agents["n2"].lookUp(protocol.TableRequest{})).Generation }
	j.roster.Generation = 5
	first := generation()
	j.roster.Generation = 6
	kept := generation()
	a.obey(protocol.ControlRequest{Generation: 7})
	overtaken := generation() // the news came before this reply
	j.roster.Generation = 7
	if got := fmt.Sprint(first, kept, overtaken, generation()); got != "5 5 6 7" {
		t.Error(got)
	}
}

func TestLongLinesOfSeveralNodesStayWhole(t *testing.T) {
	const length = 3 << 20
	j := newJob(t)
	step, parts := j.describe(fmt.Sprintf(`for i in 1 2 3; do head -c %d /dev/zero | tr '\0' $SLURM_PROCID; echo; done`, length), "n1", "n2")
	step.Framing = streams.WholeLines
	output, input := io.Pipe()
	defer output.Close()
	lines := bufio.NewReader(output)
	for _, handle := range must(j.client.Prepare(t.Context(), step, parts, func(_ int, event protocol.Event) {
		_, _ = input.Write(event.Data)
	})) {
		handle.Send(protocol.Request{Kind: protocol.Start})
	}
	for range 6 {
		if line := must(lines.ReadString('\n')); line != strings.Repeat(line[:1], length)+"\n" {
			t.Fatalf("a line of %d bytes", len(line))
		}
	}
}

func TestAPlanForOtherHardwareIsPlacedAgain(t *testing.T) {
	j := newJob(t)
	step, parts := j.describe("true", "n2")
	parts[0].Plan.CPUs = idset.Of(99)
	if _, err := j.client.Prepare(t.Context(), step, parts, nil); !errors.Is(err, protocol.ErrUnavailable) {
		t.Error(err)
	}
}
