package slurm

// This file asks the controller about the job, its nodes and the site.

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/process"
)

// controllerPatience is twice Slurm's default MessageTimeout.
const controllerPatience = 20 * time.Second

// Facts is what glaunch needs to know of a job, other than its hardware.
type Facts struct {
	Run
	Nodes          []NodeAllocation // in the job's order
	ThreadsPerCore int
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
}

// Ask runs scontrol for the job with that id.
func Ask(env Env, supervisor *process.Supervisor, id string) (Facts, error) {
	told, err := env.shares()
	if err != nil {
		return Facts{}, err
	}
	c := controller{env, supervisor}
	var config, nodes string
	var queries sync.WaitGroup
	queries.Go(func() { config = c.show("show", "config") })
	queries.Go(func() { nodes = c.describe(told) })
	facts := c.job(id)
	queries.Wait()

	if facts.Site = parseSite(config); !facts.Confirmed {
		facts.Nodes, facts.ThreadsPerCore = told, env.Number("SLURM_THREADS_PER_CORE")
	}
	if len(facts.Nodes) == 0 {
		facts.Nodes = []NodeAllocation{{Node: env.NodeName(), ImpliedGPUs: allGPUs}}
	}
	if len(told) > 0 && nodeList(facts.Nodes) != nodeList(told) || len(told) == 0 && facts.Confirmed {
		nodes = c.describe(facts.Nodes)
	}
	addNodeDetails(facts.Nodes, nodes)
	return facts, nil
}

type controller struct {
	env        Env
	supervisor *process.Supervisor
}

func (c controller) job(id string) Facts {
	shown := c.show("--details", "show", "job", id)
	facts := Facts{Run: Run{Leader: id, Restarts: c.env.Number("SLURM_RESTART_COUNT")}}
	for _, record := range jobRecords(shown) {
		if field := record.fields; field["JobId"] == id {
			facts.Run = Run{
				Leader: cmp.Or(field["HetJobId"], id), Restarts: count(field["Restarts"]), Submitted: field["SubmitTime"],
				Over: !slices.Contains([]string{"RUNNING", "CONFIGURING", "SUSPENDED", "STOPPED", "RESIZING", "SIGNALING"}, field["JobState"]),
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

func (c controller) describe(nodes []NodeAllocation) string {
	if len(nodes) == 0 {
		return ""
	}
	return c.show("--oneliner", "show", "node", nodeList(nodes))
}

func nodeList(nodes []NodeAllocation) string {
	names := make([]string, len(nodes))
	for index, node := range nodes {
		names[index] = node.Node
	}
	return hostlist.Compress(names)
}

// show returns nothing on failure: a container often has the job's variables but not Slurm's commands.
func (c controller) show(args ...string) string {
	env := process.NewEnvironment(os.Environ()).With([]string{"SLURM_TIME_FORMAT=%s"})
	path := process.Look("scontrol", env, "/")
	if named := c.env.Get(srunVariable); !filepath.IsAbs(path) && named != "" {
		path = filepath.Join(filepath.Dir(named), "scontrol")
	}
	output, err := c.supervisor.Output(process.Command{Path: path, Args: append([]string{"scontrol"}, args...), Env: env, Dir: "/"}, controllerPatience)
	if err != nil {
		return ""
	}
	return string(output)
}
