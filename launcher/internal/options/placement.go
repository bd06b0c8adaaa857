package options

import (
	"errors"
	"fmt"
	"strings"

	"glaunch/engine"
)

// readPlacement reads which nodes the step uses, and how ranks are dealt to them.
func (r *reader) readPlacement() {
	request := &r.component.Request
	request.Distribution = r.distribution()
	request.Feature = r.text(optConstraint)
	if r.has(optHetGroup) {
		request.HetGroups = []int{r.group}
	}
	r.dropEmpty(optNodelist, optExclude)
	r.either(optNodelist, optNodefile)
	r.either(optRelative, optNodelist)
	r.either(optRelative, optNodefile)
	r.either(optRelative, optExclude)
	request.Relative = pointerTo(r, optRelative, parseNumber)
	request.Excluded = r.hosts(r.get(optExclude))
	r.readHosts()
}

// dropEmpty forgets lists such as -x "$BAD_NODES" when there is nothing in them.
func (r *reader) dropEmpty(ids ...id) {
	for _, id := range ids {
		if r.has(id) && strings.TrimSpace(r.text(id)) == "" {
			r.drop(id)
		}
	}
}

func (r *reader) readHosts() {
	request, list := &r.component.Request, r.hostList()
	if list.origin == inherited {
		request.Distribution.Nodes = engine.Arbitrary
	}
	request.Hosts = r.hosts(list)
	switch {
	case list.given() && len(request.Hosts) == 0:
		r.fail(fmt.Errorf("%s names no host; list one a line, or separate them by commas", list))
	case request.Distribution.Nodes != engine.Arbitrary:
		request.Hosts = distinct(request.Hosts)
	case list.given():
		r.fitCountsToList(list)
	case r.get(optDistribution).origin == inherited:
		request.Distribution.Nodes = engine.DefaultOrder
	}
}

// hostList returns the setting that names the step's nodes.
func (r *reader) hostList() setting {
	if r.has(optNodefile) {
		return r.get(optNodefile)
	}
	if r.has(optNodelist) || r.component.Request.Distribution.Nodes != engine.Arbitrary {
		return r.get(optNodelist)
	}
	const name = "SLURM_ARBITRARY_NODELIST"
	if text := r.getenv.value(name); text != "" {
		return setting{option: r.get(optDistribution).option, text: text, variable: name, origin: inherited}
	}
	return setting{}
}

func namesFile(list setting) bool {
	return list.option.id == optNodefile || list.variable == "SLURM_HOSTFILE" || strings.Contains(list.text, "/")
}

func (r *reader) hosts(list setting) []string {
	if !list.given() {
		return nil
	}
	if !namesFile(list) {
		hosts, err := appendHosts(nil, list.text)
		r.check(list, err)
		return hosts
	}
	hosts, err := loadHosts(list.text)
	if err != nil {
		r.fail(fmt.Errorf("%s: %w", list, err))
	}
	return hosts
}

// fitCountsToList makes an arbitrary distribution's list, one entry a rank, decide the counts.
func (r *reader) fitCountsToList(list setting) {
	request := &r.component.Request
	if tasks := request.Tasks; tasks.Given() && !tasks.Inherited() {
		if tasks.Value > len(request.Hosts) || tasks.Value < len(request.Hosts) && !namesFile(list) {
			r.fail(fmt.Errorf("%s does not match the %d entries of %s; an arbitrary distribution takes one entry a task",
				r.get(optTasks), len(request.Hosts), list))
			return
		}
		request.Hosts = request.Hosts[:tasks.Value]
	}
	r.checkNodesOfList(list)
	request.Tasks = engine.Count{Value: len(request.Hosts)}
	request.MinNodes, request.MaxNodes = engine.Count{}, 0
	if request.TasksPerNode.Inherited() {
		request.TasksPerNode = engine.Count{}
	}
}

// checkNodesOfList refuses a -N that is too small for an arbitrary distribution's list. As in srun 22.05, a larger one changes nothing.
func (r *reader) checkNodesOfList(list setting) {
	nodes, request := r.get(optNodes), &r.component.Request
	if !nodes.onCommandLine() {
		return
	}
	if used := len(distinct(request.Hosts)); used > max(request.MinNodes.Value, request.MaxNodes) {
		r.fail(fmt.Errorf("%s is fewer than the %d nodes of %s, which decides the nodes of an arbitrary distribution; leave it out", nodes, used, list))
	}
}

// distribution reads NODES[:SOCKETS[:CORES]][,pack|nopack].
func (r *reader) distribution() (d engine.Distribution) {
	s := r.get(optDistribution)
	if !s.given() {
		return d
	}
	for item := range strings.SplitSeq(strings.ToLower(s.text), ",") {
		switch item {
		case "pack":
			d.Packing = engine.Pack
		case "nopack":
			d.Packing = engine.NoPack
		default:
			r.check(s, r.readOrders(&d, s.option, item))
		}
	}
	return d
}

func (r *reader) readOrders(d *engine.Distribution, o *option, text string) (err error) {
	levels := strings.Split(text, ":")
	if len(levels) > 3 {
		return errors.New("give at most three levels, for nodes, sockets and cores")
	}
	for level, word := range levels {
		order, known := orderNamed(word)
		switch {
		case !known:
			return o.unknownWord(word)
		case level == 0 && order == engine.FullCyclic, level > 0 && order >= engine.Plane:
			return fmt.Errorf("%s does not apply to %s; see --distribution=help", shown(word), [...]string{"nodes", "sockets", "cores"}[level])
		case level == 0:
			d.Nodes = order
		case level == 1 && order == engine.DefaultOrder: // to srun this star is not the site's order
			d.Sockets = engine.Cyclic
		case level == 1:
			d.Sockets = order
		}
	}
	if d.Nodes == engine.Plane {
		d.PlaneSize, err = r.planeSize(levels[0])
	}
	return err
}

func orderNamed(word string) (engine.Order, bool) {
	switch word {
	case "*":
		return engine.DefaultOrder, true
	case "block":
		return engine.Block, true
	case "cyclic":
		return engine.Cyclic, true
	case "fcyclic":
		return engine.FullCyclic, true
	case "arbitrary", "hostfile":
		return engine.Arbitrary, true
	}
	return engine.Plane, word == "plane" || strings.HasPrefix(word, "plane=")
}

func (r *reader) planeSize(word string) (int, error) {
	size, given := strings.CutPrefix(word, "plane=")
	if !given {
		size = r.getenv.value("SLURM_DIST_PLANESIZE")
	}
	count, err := parsePositive(size)
	if err != nil {
		return 0, errors.New("give the plane a size from 1 up, as in plane=4")
	}
	return count, nil
}
