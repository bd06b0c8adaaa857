package slurm

// This file asks the controller about the job, its nodes and the site.

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/sys/process"
)

// controllerPatience is twice Slurm's default MessageTimeout.
const controllerPatience = 20 * time.Second

// Facts is what glaunch needs to know of a job, other than its hardware.
type Facts struct {
	Run
	Nodes          []NodeAllocation // in the job's order
	ThreadsPerCore int
	EnforceBinding bool
	Site           Site
	// Confirmed is false when scontrol did not answer, so that all comes from the environment.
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

// Ask runs scontrol for the job with that id.
func Ask(env Env, supervisor *process.Supervisor, id string) (Facts, error) {
	told, err := env.nodes()
	if err != nil {
		return Facts{}, err
	}
	c := Client{env, supervisor}
	var config, nodes, partition string
	var queries sync.WaitGroup
	queries.Go(func() { config = c.show("show", "config") })
	queries.Go(func() { nodes = c.describe(told) })
	queries.Go(func() { partition = c.partition() })
	facts := c.job(id)
	queries.Wait()

	facts.Site, facts.Cluster = parseSite(config), clusterIn(config)
	if !facts.Confirmed {
		facts.Nodes, facts.ThreadsPerCore = told, env.Number("SLURM_THREADS_PER_CORE")
	}
	if len(facts.Nodes) == 0 {
		facts.Nodes = []NodeAllocation{{Node: env.NodeName(), ImpliedGPUs: allGPUs}}
	}
	if len(told) > 0 && nodeList(facts.Nodes) != nodeList(told) || len(told) == 0 && facts.Confirmed {
		nodes = c.describe(facts.Nodes)
	}
	addNodeDetails(facts.Nodes, nodes)
	if facts.ThreadsPerCore == 0 { // otherwise the environment counts only the threads that tasks use
		addCounts(facts.Nodes, told)
	}
	if mode := defaultBinding(facts.Nodes, partition); mode != engine.BindUnnamed && parseConfig(config).has("TaskPlugin", "affinity") {
		facts.Site.Placement.Binding = mode
	}
	return facts, nil
}

// addCounts takes each node's number of CPUs from the environment, since the job's record has only their sum.
func addCounts(nodes, told []NodeAllocation) {
	if slices.EqualFunc(nodes, told, func(a, b NodeAllocation) bool { return a.Node == b.Node }) {
		for index := range nodes {
			nodes[index].CPUs = cmp.Or(told[index].CPUs, nodes[index].CPUs)
		}
	}
}

// defaultBinding is the nodes' CpuBind if they agree, and else the partition's.
func defaultBinding(nodes []NodeAllocation, partition string) engine.CPUBindMode {
	common := nodes[0].Binding
	if slices.ContainsFunc(nodes, func(node NodeAllocation) bool { return node.Binding != common }) {
		common = engine.BindUnnamed
	}
	return cmp.Or(common, bindingOf(fields{}.add(partition)))
}

func (c Client) job(id string) Facts {
	shown := c.show("--details", "show", "job", id)
	facts := Facts{Run: Run{Leader: id, Restarts: c.Env.Number("SLURM_RESTART_COUNT")}}
	for _, record := range jobRecords(shown) {
		if field := record.fields; field["JobId"] == id {
			facts.Run = Run{
				Leader: cmp.Or(field["HetJobId"], id), Restarts: count(field["Restarts"]), Submitted: field["SubmitTime"],
				Over:      !slices.Contains([]string{"RUNNING", "CONFIGURING", "SUSPENDED", "STOPPED", "RESIZING", "SIGNALING"}, field["JobState"]),
				Suspended: field["JobState"] == "SUSPENDED" || field["JobState"] == "STOPPED",
			}
			facts.EnforceBinding = field["GresEnforceBind"] == "Yes"
			if array := field["ArrayJobId"]; array != "" {
				facts.ArrayTask = array + "_" + field["ArrayTaskId"]
			}
			if count(field["BatchFlag"]) > 0 {
				facts.BatchHost = field["BatchHost"]
			}
		}
	}
	facts.Nodes, facts.ThreadsPerCore = parseJob(shown, id)
	facts.Confirmed = len(facts.Nodes) > 0
	return facts
}

// Node returns the job's part of a node.
func (f Facts) Node(node string) (NodeAllocation, bool) {
	if index := slices.IndexFunc(f.Nodes, func(s NodeAllocation) bool { return s.Node == node }); index >= 0 {
		return f.Nodes[index], true
	}
	return NodeAllocation{}, false
}

func (c Client) describe(nodes []NodeAllocation) string {
	if len(nodes) == 0 {
		return ""
	}
	return c.show("--oneliner", "show", "node", nodeList(nodes))
}

func (c Client) partition() string {
	name := c.Env.Get("SLURM_JOB_PARTITION")
	if name == "" {
		return ""
	}
	return c.show("show", "partition", name)
}

func nodeList(nodes []NodeAllocation) string {
	names := make([]string, len(nodes))
	for index, node := range nodes {
		names[index] = node.Node
	}
	return hostlist.Compress(names)
}

// show returns nothing on failure: a container often has the job's variables but not Slurm's commands.
func (c Client) show(args ...string) string {
	env := process.NewEnvironment(os.Environ()).With([]string{"SLURM_TIME_FORMAT=%s"})
	path := process.Look("scontrol", env, "/")
	if named := c.Env.Get(srunVariable); !filepath.IsAbs(path) && named != "" {
		path = filepath.Join(filepath.Dir(named), "scontrol")
	}
	output, err := c.Supervisor.Output(process.Command{Path: path, Args: append([]string{"scontrol"}, args...), Env: env}, controllerPatience)
	if err != nil {
		return ""
	}
	return string(output)
}

// JobEnd returns the end of the job's time, or the zero time if it has no limit or nobody can say. The controller
// is asked only with a supervisor, and only where the job's environment lacks the end, as it does before Slurm 23.02.
func JobEnd(env Env, supervisor *process.Supervisor, id string) time.Time {
	end := env.Get("SLURM_JOB_END_TIME")
	if end == "" && supervisor != nil {
		for _, record := range jobRecords(Client{env, supervisor}.show("show", "job", id)) {
			if record.fields["JobId"] == id && record.fields["TimeLimit"] != "UNLIMITED" {
				end = record.fields["EndTime"]
			}
		}
	}
	if seconds, err := strconv.ParseInt(end, 10, 64); err == nil && seconds > 0 {
		return time.Unix(seconds, 0)
	}
	return time.Time{}
}
