package agent

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/allocation"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/file"
	"glaunch/launcher/internal/ledger/remote"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/process"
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
	config Config
	client *Client

	mutex   sync.Mutex
	roster  Roster
	agents  map[string]*agent
	links   map[string]*wire.Link
	down    string // gets no successor
	queries int
	callers chan string // the nodes that want the ledger
}

func newJob(t *testing.T) *testJob {
	j := &testJob{T: t, config: Config{Secret: must(wire.NewSecret()), Scope: t.TempDir()}, agents: map[string]*agent{}, links: map[string]*wire.Link{}, callers: make(chan string)}
	j.roster = Roster{Secret: j.config.Secret, Members: []Member{{Name: "n1"}, {Name: "n2"}}}
	j.mutex.Lock()
	for index := range j.roster.Members {
		j.start(&j.roster.Members[index])
	}
	j.mutex.Unlock()
	j.client = must(NewClient(j.ask, "n1"))
	return j
}

func (j *testJob) enrol(config Config, member *Member) (*agent, *wire.Link, Enrolled) {
	hardware := must(allocation.Described("cores=1")).Nodes[0]
	hardware.Name = member.Name
	a := newAgent(config, hardware, must(Folder{Base: j.config.Scope, Run: "job"}.Open(member.Name)), supervisor())
	arrival, _ := ParseArrival("Welcome" + must(a.listen()).String())
	member.Status, member.Socket, member.Address = Up, arrival.Socket, "127.0.0.1:"+arrival.Port
	link, answer, err := (&Roster{Secret: config.Secret}).Enrol(member, "n1", &Enrolment{Allocation: slurm.NodeAllocation{Node: member.Name}, Home: "n2"})
	if err != nil {
		j.Fatal(err)
	}
	j.Cleanup(link.Close)
	return a, link, answer
}

func (j *testJob) start(member *Member) {
	a, link, answer := j.enrol(j.config, member)
	j.agents[member.Name], j.links[member.Name], j.roster.Hardware = a, link, []engine.Node{answer.Hardware}
	if member.Name == answer.Home.Host {
		j.roster.Home = answer.Home
	}
	name := member.Name
	go func() {
		for news := (Notice{}); link.Receive(&news) == nil; news = (Notice{}) {
			if news.Caller {
				j.callers <- name
			}
			if news.Query != nil {
				link.Send(&Directive{Answer: new(AnswerOf(j.ask(*news.Query))), ID: news.ID})
			}
		}
	}()
}

func (j *testJob) ask(query Query) (*Roster, error) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.queries++
	j.roster.Members = slices.Clone(j.roster.Members)
	for _, loss := range query.Lost {
		member := &j.roster.Members[loss.Node[1]-'1']
		if j.links[loss.Node].Close(); loss.Node == j.down {
			member.Status, member.Trouble = Down, "it is off"
		} else if member.Socket == loss.Socket {
			j.start(member)
		}
	}
	return new(j.roster), nil
}

func (j *testJob) describe(script string, nodes ...string) (*node.Step, []node.Part) {
	all, plan := node.Stream{Route: streams.Route{Rank: streams.EveryRank}}, engine.Plan{Tasks: len(nodes)}
	var parts []node.Part
	for index, name := range nodes {
		plan.Nodes = append(plan.Nodes, engine.NodePlan{Holding: engine.Holding{Node: name}, Tasks: []engine.Task{{Rank: index}}})
		parts = append(parts, node.Part{Index: index, Plan: plan.Nodes[index]})
	}
	step := &node.Step{
		Key: process.NewStepKey(), Layout: node.LayoutOf(&plan), KillWait: time.Minute, MPI: node.MPI{Offer: "none"},
		Programs: []node.Program{{
			Component: taskenv.Component{Env: []string{"PATH=" + os.Getenv("PATH")}}, Command: []string{"sh", "-c", script},
			Dir: j.config.Scope, Input: all, Output: all,
		}},
	}
	return step, parts
}

func (j *testJob) prepare(script string, report node.Reporter, nodes ...string) (*node.Step, []node.Handle, error) {
	step, parts := j.describe(script, nodes...)
	handles, err := j.client.Prepare(j.Context(), step, parts, func(_ int, news node.Report) { report(news) })
	return step, handles, err
}

func (j *testJob) run(script, name string, report node.Reporter) (*node.Step, node.Handle) {
	step, handles, err := j.prepare(script, report, name)
	if err != nil {
		j.Fatal(err)
	}
	handles[0].Send(node.Order{Kind: node.Start})
	return step, handles[0]
}

// kinds passes on the reports of some kinds.
func kinds(wanted ...node.ReportKind) (chan node.Report, node.Reporter) {
	reports := make(chan node.Report, 16)
	return reports, func(news node.Report) {
		if slices.Contains(wanted, news.Kind) {
			reports <- news
		}
	}
}

func TestStreamsCrossIntact(t *testing.T) {
	j := newJob(t)
	for _, name := range []string{"n1", "n2"} {
		var got bytes.Buffer
		ended, onEnd := kinds(node.Ended)
		_, handle := j.run("cat", name, func(news node.Report) {
			if onEnd(news); news.Kind == node.Output {
				got.Write(news.Data)
			}
		})
		piece := []byte(strings.Repeat("some text\n", 5000))
		for range 10 * window {
			handle.Send(node.Order{Kind: node.Input, Data: piece})
		}
		handle.Send(node.Order{Kind: node.Input})
		if <-ended; !bytes.Equal(got.Bytes(), bytes.Repeat(piece, 10*window)) {
			t.Errorf("%s gave %d bytes", name, got.Len())
		}
	}
}

func TestBlockedStreamsHoldUpNoSignalOrExit(t *testing.T) {
	flowing, unblock := make(chan struct{}), make(chan struct{})
	noteFlow := sync.OnceFunc(func() { close(flowing) })
	others, onOther := kinds(node.Exited, node.Ended)
	_, handle := newJob(t).run("exec yes", "n2", func(news node.Report) {
		if onOther(news); news.Kind == node.Output {
			noteFlow()
			<-unblock
		}
	})
	go func() {
		for range 100 {
			handle.Send(node.Order{Kind: node.Input, Data: make([]byte, 64<<10)})
		}
	}()
	<-flowing
	handle.Send(node.Order{Kind: node.Signal, Signal: syscall.SIGUSR1})
	if exit := <-others; exit.Kind != node.Exited || exit.Status.Signal() != syscall.SIGUSR1 {
		t.Errorf("%+v", exit)
	}
	close(unblock)
	if last := <-others; last.Kind != node.Ended {
		t.Errorf("%+v", last)
	}
}

func TestOtherVersionsAndNodesAreRefused(t *testing.T) {
	j := newJob(t)
	for want, greeting := range map[string]hello{"another version": {1, "n1", forStep}, "leads to n1": {version, "n2", forStep}} {
		link := must(j.config.Secret.Dial(j.roster.Members[0].Address))
		var refusal string
		if link.Send(&greeting); link.Receive(&refusal) != nil || !strings.Contains(refusal, want) {
			t.Errorf("want %q, got %q", want, refusal)
		}
		link.Close()
	}
	if got, err := ReadConfig(strings.NewReader(j.config.Line())); err != nil || got.Scope != j.config.Scope {
		t.Error(got, err)
	}
	if _, err := ReadConfig(strings.NewReader("1 AAAA\n")); !errors.Is(err, errOtherVersion) {
		t.Error(err)
	}
}

func TestAfterTheJobsSIGTERMOldStepsGoOnAndNewOnesGetANewAgent(t *testing.T) {
	j := newJob(t)
	old := j.agents["n1"]
	reports, report := kinds(node.Output, node.Exited)
	_, survivor := j.run(`trap "echo saving" TERM; echo up; until read line; do :; done`, "n1", report)
	<-reports
	old.hear(syscall.SIGTERM, node.ToShim)
	if got := <-reports; string(got.Data) != "saving\n" {
		t.Errorf("%+v", got)
	}
	j.run("exit 3", "n1", report)
	if got := <-reports; got.Status.ExitStatus() != 3 || j.agents["n1"] == old {
		t.Errorf("%+v", got)
	}
	survivor.Send(node.Order{Kind: node.Input, Data: []byte("\n")})
	if got := <-reports; got.Status != 0 {
		t.Errorf("%+v", got)
	}
	<-old.done
}

func TestNoTaskStartsWhileANodeOfItsStepIsDown(t *testing.T) {
	j := newJob(t)
	j.down = "n2"
	j.agents["n2"].retire()
	if _, _, err := j.prepare("touch ran", func(node.Report) {}, "n1", "n2"); !errors.Is(err, node.ErrUnavailable) {
		t.Fatal(err)
	}
	j.agents["n1"].retire()
	<-j.agents["n1"].done
	if _, err := os.Stat(j.config.Scope + "/ran"); err == nil {
		t.Error("a task ran")
	}
	if job := must(j.client.Allocation()); len(job.Nodes) != 1 || !strings.Contains(job.Name, "n2: it is off") {
		t.Error(job.Name)
	}
}

func TestTheTasksOfALostLinkAreSwept(t *testing.T) {
	j := newJob(t)
	reports, report := kinds(node.Output, node.Lost)
	step, handle := j.run("setsid sleep 100 & echo up; wait", "n2", report)
	<-reports
	if reply := must(j.client.Probe("n2", probe.Request{Steps: []process.StepKey{step.Key}})); len(reply.Ranks) != 1 {
		t.Errorf("%+v", reply)
	}
	handle.(*remoteTasks).link.Close()
	if got, left := <-reports, must(process.Tracker{Key: step.Key}.Processes()); got.Reason != "the agent on n2 has ended" || len(left) > 0 {
		t.Errorf("%+v left %v", got, left)
	}
}

func TestAJobIsFoundByItsSeat(t *testing.T) {
	j := newJob(t)
	for range 3 {
		if roster := must(Lookup(j.config.Scope, "n2", Query{})); roster == nil || len(roster.Members) != 2 {
			t.Fatal(roster)
		}
	}
	if j.queries != 2 {
		t.Errorf("the agent asked its coordinator %d times", j.queries-1)
	}
	if must(Lookup(j.config.Scope, "login", Query{})) != nil || must(j.roster.Relay("login", Query{})) == nil {
		t.Error("a host with no seat should need a relay")
	}
	second := Config{Secret: must(wire.NewSecret()), Scope: j.config.Scope}
	if _, _, answer := j.enrol(second, &Member{Name: "n1"}); answer.Rival == nil || !bytes.Equal(answer.Rival.Secret.Key, j.config.Secret.Key) {
		t.Errorf("a second coordinator got %+v", answer)
	}
}

func TestTheLedgerIsServedAtItsHome(t *testing.T) {
	j := newJob(t)
	books := must(j.client.Ledger())
	booking := must(books.Book(t.Context(), ledger.BookingRequest{Allocation: must(j.client.Allocation()), Requests: []engine.Request{{}}, Key: 1}, nil))
	if j.client.SeesLedger() || len(must(file.Peek(j.roster.Home.StateDir)).Held) == 0 {
		t.Error("the booking is not in the file on n2")
	}
	if err := books.Release(booking.StepID, ledger.Outcome{}); err != nil {
		t.Error(err)
	}
}

func TestAdditionsYieldOnlyToTheCallersOwnChanges(t *testing.T) {
	given := []string{"PATH=/bin", "DISPLAY=login:1", "SAME=1"}
	onNode := func(node string, hasProlog bool) additions {
		return findAdditions(given, []string{"PATH=/x:/bin", "DISPLAY=" + node, "SAME=1", "VNI=" + node, "TMPDIR=/tmp", "SLURM_JOB_USER=me", "SLURM_PROCID=9"}, hasProlog)
	}
	show := func(env []string) (values []string) {
		for _, name := range []string{"PATH", "DISPLAY", "SAME", "VNI", "TMPDIR", "SLURM_JOB_USER", "SLURM_PROCID"} {
			value, _ := process.Getenv(env, name)
			values = append(values, value)
		}
		return values
	}
	for want, env := range map[string][]string{
		"/x:/bin,n1,1,n1,/tmp,me,":    onNode("n1", false).apply(slices.Clip(given)),
		"/x:/bin,n2,1,n2,/tmp,me,":    onNode("n2", false).apply(onNode("n1", false).apply(slices.Clip(given))),
		"/bin,n1,1,n1,/tmp,me,":       onNode("n1", true).apply(slices.Clip(given)),
		"/mine,,,mine,/scratch/a,me,": onNode("n1", false).apply([]string{"PATH=/mine", "VNI=mine", "TMPDIR=/scratch/a", "SLURM_JOB_USER=x"}),
	} {
		if got := strings.Join(show(env), ","); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAnAgentWhoseShimDiesEndsItsTasksWithoutBlamingThem(t *testing.T) {
	j := newJob(t)
	reports, report := kinds(node.Output, node.Exited, node.JobSignal)
	step, _ := j.run(`trap "" USR1; echo up; exec sleep 100`, "n1", report)
	<-reports
	own, shims, returned := make(chan syscall.Signal), make(chan syscall.Signal), make(chan struct{})
	go func() { j.agents["n1"].followSignals(own, shims); close(returned) }()
	own <- syscall.SIGUSR1
	shims <- syscall.SIGUSR1
	if got := <-reports; got.Signal != syscall.SIGUSR1 {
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
	unwanted := newAgent(j.config, engine.Node{}, "", nil)
	unwanted.dismiss()
	if <-unwanted.done; j.agents["n1"].isRetired() {
		t.Error("an enrolled agent was dismissed")
	}
}

func TestASweepEndsTheTasksOfAKilledLauncher(t *testing.T) {
	j := newJob(t)
	reports, report := kinds(node.Output, node.Exited)
	step, _ := j.run("echo up; exec sleep 100", "n1", report)
	<-reports
	j.down = "n2"
	j.agents["n2"].retire()
	if err := j.agents["n1"].sweeper()(step.Key, []string{"n1", "n2", "n1"}); err != nil {
		t.Errorf("a node that is down is no failure, but got %v", err)
	}
	if got := <-reports; got.Status.Signal() != syscall.SIGKILL {
		t.Errorf("%+v", got)
	}
}

func TestALedgerOutsideTheJobIsReachedThroughAnAgent(t *testing.T) {
	j := newJob(t)
	roster, dir := *j.client.Roster(), must(Folder{Base: j.config.Scope, Run: "job"}.Open("login"))
	roster.Home = Home{Host: "login"}
	go func() {
		name := <-j.callers
		link := must(roster.AnswerCaller(&roster.Members[name[1]-'1'], "login"))
		_ = remote.Serve(link, dir, nil)
	}()
	books := must(ClientOf(&roster, j.ask, "n1").Ledger())
	booking := must(books.Book(t.Context(), ledger.BookingRequest{Allocation: must(roster.Allocation()), Requests: []engine.Request{{}}, Key: 1}, nil))
	if len(must(file.Peek(dir)).Held) == 0 || books.Release(booking.StepID, ledger.Outcome{}) != nil {
		t.Error("the booking is not in the file on the login host")
	}
}

// heldRunner stops each step as the agent takes it in, and notes the orders that it gets.
type heldRunner struct {
	Runner
	arrived, goOn chan struct{}
	orders        chan node.OrderKind // closed when the launcher is lost
	report        node.Reporter
}

func holdSteps(a *agent) *heldRunner {
	held := &heldRunner{Runner: a.runner.Load().Runner, arrived: make(chan struct{}), goOn: make(chan struct{}), orders: make(chan node.OrderKind, 4)}
	a.runner.Store(&struct{ Runner }{held})
	return held
}

func (h *heldRunner) Prepare(_ *node.Step, _ *node.Part, _ *engine.Node, report node.Reporter) (node.Prepared, error) {
	h.report = report
	close(h.arrived)
	<-h.goOn
	return h, nil
}

func (h *heldRunner) Send(order node.Order) { h.orders <- order.Kind }

func (h *heldRunner) LoseLauncher() {
	h.report(node.Report{Kind: node.Ended})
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
	handles, err := j.client.Prepare(ctx, step, parts, func(int, node.Report) {})
	if err != nil {
		t.Fatalf("its resources would pass on while its tasks run: %v", err)
	}
	if got := <-held.orders; got != node.Start {
		t.Errorf("the first order was %v", got)
	}
	handles[0].(*remoteTasks).link.Close()
}

func TestNoTaskStartsForALauncherThatIsGone(t *testing.T) {
	j := newJob(t)
	held := holdSteps(j.agents["n1"])
	step, parts := j.describe("true", "n1")
	known := j.client.view()
	link := must(known.connect(known.member("n1"), "n1"))
	link.Send(&hello{version, "n1", forStep}, &assignment{codec.Encode(nil, step), parts[0], true})
	<-held.arrived
	link.Close()
	close(held.goOn)
	for got := range held.orders {
		t.Errorf("the tasks had the order %v", got)
	}
}
