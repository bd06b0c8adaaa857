package coordinator

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/wire"
)

// fakeAgent is also its own control link.
type fakeAgent struct {
	events   chan protocol.ControlEvent
	requests chan protocol.ControlRequest
	end      chan error
	doubt    func()
}

func (a *fakeAgent) OnDoubt(call func()) { a.doubt = call }

func (a *fakeAgent) Send(messages ...any) { a.requests <- *messages[0].(*protocol.ControlRequest) }

func (a *fakeAgent) Receive(message any) error {
	select {
	case *message.(*protocol.ControlEvent) = <-a.events:
		return nil
	case err := <-a.end:
		return err
	}
}

func (a *fakeAgent) Close() { a.die(io.EOF) }

func (a *fakeAgent) die(cause error) {
	select {
	case a.end <- cause:
	default:
	}
}

type trouble int

const (
	healthy     trouble = iota
	silent              // does not answer, and makes srun give up the whole step
	lacksBinary         // its task fails
	slow                // takes half a minute to start
)

type fakeCluster struct {
	mutex     sync.Mutex
	job       []string
	jobError  error
	suspended bool
	queries   int // to the controller
	troubles  map[string]trouble
	agents    map[string]*fakeAgent
	sruns     []string
	made      int
	home      string // as the nodes remember it
	rival     *protocol.NodeTable
	health    protocol.Health
	served    []string
}

func (f *fakeCluster) with(change func()) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	change()
}

func (f *fakeCluster) facts() (facts slurm.Facts, err error) {
	f.with(func() {
		for _, name := range f.job {
			facts.Nodes = append(facts.Nodes, slurm.NodeAllocation{Node: name})
		}
		facts.Suspended, err = f.suspended, f.jobError
		f.queries++
	})
	return facts, err
}

func (f *fakeCluster) addHosts(hosts []slurm.NodeAllocation) []slurm.NodeAllocation {
	f.with(func() { f.job = append(f.job, hosts[0].Node) })
	facts, _ := f.facts()
	return facts.Nodes
}

func (f *fakeCluster) ping(m *protocol.Member, _ control) error {
	if !f.answers(m.Address) {
		return wire.ErrSilence
	}
	return nil
}

func (f *fakeCluster) start(nodes, _ []slurm.NodeAllocation, _ time.Duration) (<-chan started, func()) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	var names []string
	for _, node := range nodes {
		names = append(names, node.Node)
	}
	slices.Sort(names)
	f.sruns = append(f.sruns, strings.Join(names, "+"))
	aborted := slices.ContainsFunc(names, func(name string) bool { return f.troubles[name] == silent })
	results := make(chan started, len(names))
	var tasks sync.WaitGroup
	for _, name := range names {
		f.made++
		result, delay := started{node: name, arrival: protocol.Arrival{Node: name, Socket: fmt.Sprint("@", f.made)}}, 50*time.Millisecond
		switch {
		case aborted:
			result.err, result.shared, delay = errors.New("the launch failed"), true, 10*time.Second
		case f.troubles[name] == lacksBinary:
			result.err = errors.New("no such file")
		case f.troubles[name] == slow:
			delay = 30 * time.Second
		}
		tasks.Go(func() { time.Sleep(delay); results <- result })
	}
	go func() { tasks.Wait(); close(results) }()
	return results, func() {}
}

func (f *fakeCluster) enrol(m *protocol.Member, _ protocol.Arrival, _ slurm.NodeAllocation, home string) (control, protocol.Enrolled, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.home == "" {
		f.home = home
	}
	m.Address, f.agents[m.Name] = m.Name, &fakeAgent{make(chan protocol.ControlEvent), make(chan protocol.ControlRequest, 100), make(chan error, 1), nil}
	return f.agents[m.Name], protocol.Enrolled{Rival: f.rival, Hardware: engine.Node{Name: m.Name, MemoryMB: 1}, Ledger: protocol.LedgerHost{Name: f.home, StateDir: "/" + m.Name}}, nil
}

func (f *fakeCluster) answers(address string) (yes bool) {
	if f.with(func() { yes = f.troubles[address] != silent }); !yes {
		time.Sleep(4 * time.Second)
	}
	return yes
}

func (f *fakeCluster) listens(string) (yes bool) {
	f.with(func() { yes = f.rival != nil })
	return yes
}

func (f *fakeCluster) relay(*protocol.NodeTable, protocol.TableRequest) (table *protocol.NodeTable, _ error) {
	f.with(func() { table = f.rival })
	return table, nil
}

func (f *fakeCluster) callBack(m protocol.Member, source protocol.TableSource) {
	_, _ = source(protocol.TableRequest{})
	f.with(func() { f.served = append(f.served, m.Name) })
}
func (f *fakeCluster) tellLedger(health protocol.Health) { f.with(func() { f.health = health }) }

type rig struct {
	*testing.T
	*fakeCluster
	c *coordinator
}

// inJob runs a test against a coordinator on a login host, with nodes n1 to n3.
func inJob(t *testing.T, prepare func(*fakeCluster), test func(rig)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fakeCluster{job: []string{"n1", "n2", "n3"}, troubles: map[string]trouble{}, agents: map[string]*fakeAgent{}}
		if prepare != nil {
			prepare(f)
		}
		c := newCoordinator(f, "login", protocol.NodeTable{Ledger: protocol.LedgerHost{Name: "login"}, Site: slurm.Site{NodeTimeout: slurm.DefaultNodeTimeout}})
		facts, _ := f.facts()
		c.startAll(facts)
		test(rig{t, f, c})
		f.with(func() { f.rival, f.jobError = nil, protocol.JobIsOver("the job") })
		time.Sleep(time.Hour)
		for _, a := range f.agents {
			a.Close()
		}
		<-c.ended // nothing keeps a coordinator that has no agents
		time.Sleep(time.Hour)
	})
}

// expect asks for the table, naming the present agents of some nodes as lost.
func (r rig) expect(want string, lost ...string) *protocol.NodeTable {
	r.Helper()
	synctest.Wait()
	var request protocol.TableRequest
	r.c.mutex.Lock()
	for _, name := range lost {
		request.Lost = append(request.Lost, protocol.Loss{Node: name, Socket: r.c.byName[name].Socket})
	}
	r.c.mutex.Unlock()
	table, err := r.c.ask(request)
	got := fmt.Sprint(err)
	if table != nil {
		got = ""
		for _, m := range table.Members {
			got += string("ASU?DL"[m.Status])
		}
	}
	if !strings.Contains(got, want) {
		r.Errorf("got %s, want %s", got, want)
	}
	return table
}

func (r rig) expectSruns(want string) {
	r.Helper()
	r.with(func() {
		if got := strings.Join(slices.Sorted(slices.Values(r.sruns[1:])), " "); got != want {
			r.Errorf("the later sruns were %q, want %q", got, want)
		}
	})
}

func (r rig) agent(name string) (a *fakeAgent) {
	r.with(func() { a = r.agents[name] })
	return a
}

func TestOneSrunStartsAllAgents(t *testing.T) {
	inJob(t, nil, func(r rig) {
		if table := r.expect("UUU"); len(table.Hardware) != 1 {
			r.Errorf("alike nodes have %d descriptions", len(table.Hardware))
		}
		r.expectSruns("")
	})
}

func TestALedgerOnTheLoginHostIsNeverLeftWithoutAgents(t *testing.T) {
	inJob(t, nil, func(r rig) {
		r.expect("UUU")
		for _, name := range r.job {
			r.agent(name).die(io.EOF)
		}
		time.Sleep(time.Minute)
		r.expectSruns("n1+n2+n3")
	})
}

func TestAgentsAreStartedAgainOnDemandAndTogether(t *testing.T) {
	inJob(t, func(f *fakeCluster) { f.home = "n3" }, func(r rig) {
		r.expect("UUU")
		r.agent("n1").die(io.EOF)
		r.agent("n2").events <- protocol.Retired
		time.Sleep(time.Minute)
		r.expectSruns("")
		r.expect("SSU")
		r.expect("UUU", "n1", "n2")
		r.expectSruns("n1+n2")
	})
}

func TestALaunchersWordComesBeforeTheLinks(t *testing.T) {
	inJob(t, nil, func(r rig) {
		old := r.expect("UUU").Members[2].Socket
		if r.expect("UUU", "n3").Members[2].Socket == old {
			r.Error("the agent was not replaced")
		}
		_, _ = r.c.ask(protocol.TableRequest{Lost: []protocol.Loss{{Node: "n3", Socket: old, Silent: true}}})
		r.expect("UUU")
		r.expectSruns("n3")
	})
}

func TestASickNodeHoldsBackNoOther(t *testing.T) {
	for _, sickness := range []trouble{silent, lacksBinary, slow} {
		inJob(t, nil, func(r rig) {
			r.expect("UUU")
			r.with(func() { r.troubles["n1"] = sickness })
			for _, name := range r.job {
				r.agent(name).die(io.EOF)
			}
			began := time.Now()
			if r.expect("UU", "n2", "n3"); time.Since(began) > time.Second {
				r.Errorf("trouble %d held the others for %v", sickness, time.Since(began))
			}
			r.expect(map[trouble]string{silent: "DUU", lacksBinary: "DUU", slow: "UUU"}[sickness], "n1")
		})
	}
}

func TestAFirstStartGoesOnWithoutASilentNode(t *testing.T) {
	inJob(t, func(f *fakeCluster) { f.troubles["n1"] = silent }, func(r rig) {
		table := r.expect("DUU")
		if health := table.Health(); len(table.Allocation(0).Nodes) != 3 || !health.IsDown("n1") || health.Trouble != "the launch failed" {
			r.Error(table.Allocation(0), health)
		}
		r.expectSruns("n1 n2 n3")
	})
}

func TestAFirstStartThatFailsEverywhereSaysWhy(t *testing.T) {
	inJob(t, func(f *fakeCluster) { f.job, f.troubles["n1"] = f.job[:1], lacksBinary }, func(r rig) {
		r.expect("cannot start the job's agents: no such file")
	})
}

func TestACutNodeIsLeftOutUntilItAnswers(t *testing.T) {
	inJob(t, nil, func(r rig) {
		r.expect("UUU")
		r.with(func() { r.troubles["n2"] = silent })
		r.agent("n2").die(wire.ErrSilence)
		time.Sleep(time.Minute)
		r.expect("UDU", "n2")
		r.expectSruns("")
		r.with(func() {
			if r.troubles["n2"] = healthy; !slices.Equal(r.health.Down, []string{"n2"}) {
				r.Errorf("the ledger was told %v", r.health.Down)
			}
		})
		time.Sleep(10 * time.Second)
		if r.expect("UUU"); len(r.health.Down) > 0 {
			r.Errorf("the ledger still has %v", r.health.Down)
		}
	})
}

func TestARestartFollowsTheJobsSize(t *testing.T) {
	inJob(t, nil, func(r rig) {
		r.expect("UUU")
		r.with(func() { r.job = []string{"n1", "n3", "n4"} })
		r.expect("ULU", "n2", "n3")
		time.Sleep(time.Second)
		r.expect("ULUU")
		r.expectSruns("n3+n4")
	})
}

func TestNothingIsStartedInAJobThatHasGone(t *testing.T) {
	for want, cause := range map[string]error{"is ending": protocol.JobIsOver("the job"), "<nil>": errNewRun} {
		inJob(t, nil, func(r rig) {
			r.expect("UUU")
			r.with(func() { r.jobError = cause })
			r.expect(want, "n1")
			r.expectSruns("")
		})
	}
}

func TestTheLedgerStaysWhereTheNodesRememberIt(t *testing.T) {
	inJob(t, func(f *fakeCluster) { f.home = "n2" }, func(r rig) {
		if home := r.expect("UUU").Ledger; home.Name != "n2" || home.StateDir != "/n2" {
			r.Errorf("%+v", home)
		}
		if told := <-r.agent("n2").requests; told.Health == nil {
			r.Errorf("its home was told %+v", told)
		}
	})
	inJob(t, func(f *fakeCluster) { f.home = "login2" }, func(r rig) { r.expect("ledger, which is on login2") })
}

func TestASecondCoordinatorFollowsTheFirst(t *testing.T) {
	inJob(t, func(f *fakeCluster) { f.rival = &protocol.NodeTable{Members: []protocol.Member{{Status: protocol.Up}}} }, func(r rig) {
		time.Sleep(time.Minute)
		if r.expect("U") != r.rival || len(r.agents) != 1 {
			r.Errorf("it enrolled %d agents", len(r.agents))
		}
		r.with(func() { r.rival = nil })
		r.expect("<nil>")
	})
}

func TestOnlyAgentsThatHaveTheTableHearOfAChange(t *testing.T) {
	inJob(t, nil, func(r rig) {
		first := r.expect("UUU").Members[2]
		r.agent("n1").events <- protocol.WantsCall
		synctest.Wait()
		r.c.noteCancelled([]protocol.Arrival{{Node: "n3", Socket: first.Socket}})
		if now := r.expect("UUU", "n3").Members[2]; now.CancelledSocket != first.Socket {
			r.Errorf("%+v", now)
		}
		if len(r.agent("n1").requests) != 1 || len(r.agent("n2").requests) != 0 || !slices.Equal(r.served, []string{"n1"}) {
			r.Error(len(r.agent("n1").requests), len(r.agent("n2").requests), r.served)
		}
	})
}

func TestARequeuedJobNeverGetsItsEarlierRunsTable(t *testing.T) {
	inJob(t, nil, func(r rig) {
		r.expect("UUU")
		for _, name := range r.job {
			r.agent(name).die(io.EOF)
		}
		r.with(func() { r.jobError = errNewRun })
		r.expect("<nil>")
	})
}

func TestNodesThatRecoverTogetherShareAnSrun(t *testing.T) {
	inJob(t, nil, func(r rig) {
		r.expect("UUU")
		r.agent("n1").die(wire.ErrSilence)
		r.agent("n2").die(wire.ErrSilence)
		r.expect("DDU")
		time.Sleep(time.Minute)
		r.expect("UUU")
		r.expectSruns("n1+n2")
	})
}
