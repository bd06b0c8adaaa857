package slurm

// This file asks the controller about the job, its nodes and the site.

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/sys/process"
)

const (
	firstPause, lastPause = 200 * time.Millisecond, time.Second // between attempts
	firstRelease          = 2205
)

// Facts is what glaunch needs to know of a job, other than its hardware.
type Facts struct {
	Run
	Nodes          []NodeAllocation // in the job's order
	Departed       []string         // that the job's variables still list
	ThreadsPerCore int
	EnforceBinding bool
	Site           Site
	// Confirmed is false for a job that has no nodes any more, and where all comes from the environment for want of Slurm's commands.
	Confirmed bool
}

// Run is one run of a job. A requeued job keeps its id, and a rebuilt controller gives ids out again.
type Run struct {
	Leader    string // the same in all components of a heterogeneous job
	Restarts  int
	Submitted string // empty if unknown
	BatchHost string // runs the script, if there is one
	Over      bool
	Suspended bool
	Cluster   string
	ArrayTask string // as in 4711_3, if it is one
}

// NeedsSrunError says why glaunch cannot run a job's steps itself: mostly, that it does not know some fact.
// The real srun may still be able to. It holds for this one call, and must not be kept.
type NeedsSrunError struct{ Reason string }

func (e *NeedsSrunError) Error() string { return e.Reason }

// Ask runs scontrol for the job with that id, and again if an answer is missing or incomplete.
// With a *NeedsSrunError, only the Run may be known.
func Ask(env Env, supervisor *process.Supervisor, id string) (Facts, error) {
	told, err := env.nodes()
	if err != nil {
		return Facts{}, err
	}
	c := Client{env, supervisor}
	if _, err := FindCommand(env, "scontrol"); err != nil {
		return c.withoutScontrol(id, told)
	}
	deadline := time.Now().Add(c.patience())
	for pause := firstPause; ; pause *= 4 {
		facts, err := c.ask(id, told)
		if err == nil || errors.As(err, new(*NeedsSrunError)) {
			return facts, err
		}
		if pause > lastPause || time.Until(deadline) < pause {
			return facts, &NeedsSrunError{err.Error()}
		}
		time.Sleep(pause)
	}
}

// withoutScontrol serves a container, which often has the job's variables but not Slurm's commands.
func (c Client) withoutScontrol(id string, told []NodeAllocation) (Facts, error) {
	facts := Facts{Run: c.Env.run(id), Nodes: told, ThreadsPerCore: c.Env.Number("SLURM_THREADS_PER_CORE"), Site: config{}.site()}
	if len(told) == 0 {
		facts.Nodes = []NodeAllocation{{Node: c.Env.NodeName(), ImpliedGPUs: allGPUs}}
	}
	if _, err := FindSrun(c.Env); err == nil {
		return facts, &NeedsSrunError{"scontrol, which tells the job's CPUs and the site's settings, is neither on PATH nor beside srun"}
	}
	return facts, nil
}

// ask makes one attempt. A *NeedsSrunError says that another would not help.
func (c Client) ask(id string, told []NodeAllocation) (facts Facts, err error) {
	var settings, nodes, partition answer
	var queries sync.WaitGroup
	queries.Go(func() { settings = c.showConfig() })
	queries.Go(func() { nodes = c.showNodes(told) })
	queries.Go(func() { partition = c.showPartition(c.Env.Get("SLURM_JOB_PARTITION")) })
	records, err := c.showJob(id, c.patience())
	queries.Wait()
	facts.Run = c.Env.run(id)
	if err != nil {
		return facts, err
	}
	facts = factsOf(records, id)
	if !facts.Confirmed {
		return facts, nil
	}
	if settings.err != nil {
		return facts, settings.err
	}
	config := parseConfig(settings.text)
	facts.Site, facts.Cluster = config.site(), config["ClusterName"]
	facts.Site.End = records[0].end()
	if facts.Site.Release < firstRelease {
		return facts, &NeedsSrunError{"under Slurm " + config["SLURM_VERSION"] + ", glaunch's own step would hold the job's resources against all others"}
	}
	if nodeList(facts.Nodes) != nodeList(told) {
		for _, node := range told {
			if !slices.ContainsFunc(facts.Nodes, func(other NodeAllocation) bool { return other.Node == node.Node }) {
				facts.Departed = append(facts.Departed, node.Node)
			}
		}
		nodes = c.showNodes(facts.Nodes)
	}
	if nodes.err != nil {
		return facts, config.unlessPrivate("nodes", nodes.err)
	}
	addNodeDetails(facts.Nodes, nodes.text)
	if facts.ThreadsPerCore == 0 { // otherwise the environment counts only the threads that tasks use
		addCounts(facts.Nodes, told)
	}
	sizeAgentSteps(facts.Nodes, config)
	if name := records[0].fields["Partition"]; name != c.Env.Get("SLURM_JOB_PARTITION") {
		partition = c.showPartition(name)
	}
	if partition.err != nil {
		return facts, config.unlessPrivate("partitions", partition.err)
	}
	err = c.addPlacement(&facts, config, fields{}.add(partition.text))
	return facts, err
}

// unlessPrivate makes a failure final if the site keeps that kind of record from its users.
func (c config) unlessPrivate(kind string, failure error) error {
	if c.has("PrivateData", kind) {
		return &NeedsSrunError{"the site's PrivateData=" + kind + " hides what glaunch needs to place a step"}
	}
	return failure
}

func (c Client) addPlacement(facts *Facts, config config, partition fields) error {
	site := &facts.Site
	if mode := defaultBinding(facts.Nodes, partition); mode != engine.BindUnnamed && config.has("TaskPlugin", "affinity") {
		site.Placement.Binding = mode
	}
	if site.Placement.Unconfined && slices.ContainsFunc(facts.Nodes, func(node NodeAllocation) bool { return node.CutShort }) {
		return &NeedsSrunError{"scontrol cuts the list of the job's CPUs short, and the site does not confine the job to them"}
	}
	if len(facts.Nodes) == 1 || !c.ordersBySwitch(site.Release, config, partition) {
		return nil
	}
	network := c.showTopology(partition["Topology"])
	if network.err != nil {
		return network.err
	}
	if network.text == "" && config.has("TopologyPlugin", "flat") {
		return nil
	}
	var err error
	site.Placement.BySwitch, err = addSwitches(facts.Nodes, network.text)
	return err
}

func (e Env) run(id string) Run { return Run{Leader: id, Restarts: e.Number("SLURM_RESTART_COUNT")} }

// addCounts takes each node's number of CPUs from the environment, since the job's record has only their sum.
func addCounts(nodes, told []NodeAllocation) {
	if slices.EqualFunc(nodes, told, func(a, b NodeAllocation) bool { return a.Node == b.Node }) {
		for index := range nodes {
			nodes[index].CPUs = cmp.Or(told[index].CPUs, nodes[index].CPUs)
		}
	}
}

// defaultBinding is the nodes' CpuBind if they agree, and else the partition's.
func defaultBinding(nodes []NodeAllocation, partition fields) engine.CPUBindMode {
	common := nodes[0].Binding
	if slices.ContainsFunc(nodes, func(node NodeAllocation) bool { return node.Binding != common }) {
		common = engine.BindUnnamed
	}
	return cmp.Or(common, bindingOf(partition))
}

// factsOf reads the records of a job's components, of which the job's own is the first.
func factsOf(records []jobRecord, id string) (facts Facts) {
	field := records[0].fields
	facts.Run = Run{
		Leader: cmp.Or(field["HetJobId"], id), Restarts: count(field["Restarts"]), Submitted: field["SubmitTime"], Over: !records[0].isRunning(),
		Suspended: field["JobState"] == "SUSPENDED" || field["JobState"] == "STOPPED",
	}
	if array := field["ArrayJobId"]; array != "" {
		facts.ArrayTask = array + "_" + field["ArrayTaskId"]
	}
	if count(field["BatchFlag"]) > 0 {
		facts.BatchHost = field["BatchHost"]
	}
	for _, record := range records {
		facts.Nodes = append(facts.Nodes, record.nodes...)
	}
	limits := field["ReqB:S:C:T"]
	facts.ThreadsPerCore = count(limits[strings.LastIndex(limits, ":")+1:])
	facts.EnforceBinding, facts.Confirmed = field["GresEnforceBind"] == "Yes", len(facts.Nodes) > 0
	return facts
}

// Node returns the job's part of a node.
func (f Facts) Node(node string) (NodeAllocation, bool) {
	if index := slices.IndexFunc(f.Nodes, func(s NodeAllocation) bool { return s.Node == node }); index >= 0 {
		return f.Nodes[index], true
	}
	return NodeAllocation{}, false
}

func nodeList(nodes []NodeAllocation) string {
	names := make([]string, len(nodes))
	for index, node := range nodes {
		names[index] = node.Node
	}
	return hostlist.Compress(names)
}
