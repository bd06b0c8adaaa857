// Making an item's step from the farm's.

package farm

import (
	"slices"
	"strconv"
	"strings"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/streams"
)

const longestVariable = 64 << 10

// filler is plain data, so a worker can fill in the items that it is sent.
type filler struct {
	items.Marks
	Name, Dir, Export bool // which of these were typed, and so can hold marks
}

func newFiller(invocation *options.Invocation) *filler {
	t := invocation.Template
	return &filler{items.FindMarks(invocation.Step.Farm.Table, slices.Concat(t.Texts, t.Open)), t.TypedName, t.TypedDir, t.TypedExport}
}

func newItemRequest(invocation *options.Invocation) step.Request {
	request := *step.NewRequest(invocation)
	request.Interrupt, request.KeepsWaiting = options.InterruptQuits, true
	for index := range request.Components {
		request.Components[index].RequireDir = true
	}
	return request
}

func (f *filler) fill(request step.Request, item items.Item, try int) step.Request {
	put := func(text string) string { return f.Fill(text, item) }
	own := []string{"GLAUNCH_ITEM=" + strconv.Itoa(item.Number), "GLAUNCH_ITEM_TRY=" + strconv.Itoa(try), "GLAUNCH_ITEM_LINE"}
	if len(item.Line) <= longestVariable {
		own[2] += "=" + item.Line
	}
	if request.Name = f.name(request, item); f.Name {
		own = append(own, "SLURM_JOB_NAME="+request.Name)
	}
	request.Components = slices.Clone(request.Components)
	for index := range request.Components {
		c := &request.Components[index]
		c.Command, c.Variables = f.Command(c.Command, item), slices.Concat(c.Variables, own)
		c.Stdin.File, c.Stdout.File, c.Stderr.File = c.Stdin.File.MapText(put), c.Stdout.File.MapText(put), c.Stderr.File.MapText(put)
		if f.Dir {
			c.Dir = put(c.Dir)
		}
		if f.Export {
			c.Export.Named = f.FillAll(c.Export.Named, item)
		}
	}
	return request
}

func (f *filler) name(request step.Request, item items.Item) string {
	if f.Name {
		return f.Fill(request.Name, item)
	}
	return request.Name
}

func (f *filler) command(request step.Request, item items.Item) []string {
	return f.Command(request.Components[0].Command, item)
}

func keepAway(request *step.Request, nodes []string) {
	for index := 0; nodes != nil && index < len(request.Components); index++ {
		resources := &request.Components[index].Request
		resources.Excluded = slices.Concat(resources.Excluded, nodes)
	}
}

// canLease tells whether the step can run on any one node, with nothing but its output going through the launcher.
func (v *variant) canLease() bool {
	c := &v.request.Components[0]
	return len(v.request.Components) == 1 && v.shape.nodes == 1 && !v.shape.overlaps &&
		len(c.Request.Hosts) == 0 && c.Request.Relative == nil && len(c.Request.HetGroups) == 0 && c.MultiProg == nil &&
		v.request.Prolog == "" && v.request.Epilog == "" && v.request.Immediate == nil &&
		!isLaunchersFile(c.Stdin, v.shape.tasks) && c.Stdout.Rank < v.shape.tasks && c.Stderr.Rank < v.shape.tasks
}

func isLaunchersFile(route streams.Route, tasks int) bool {
	route = route.Among(tasks)
	return route.File != nil && !route.File.PerTask()
}

// relayFiles takes the launcher's files out of a leased step, and tells which streams the launcher has to write to them.
func relayFiles(request *step.Request) (output, errors bool) {
	c := &request.Components[0]
	relay := func(route *streams.Route) (relayed bool) {
		if relayed = route.Rank == streams.EveryRank && route.File != nil && !route.File.PerTask(); relayed {
			route.File = nil
		}
		return relayed
	}
	return relay(&c.Stdout), relay(&c.Stderr)
}

// hasCut tells whether items that differ can fill a text alike.
func hasCut(text string) bool { return strings.Contains(text, "{:") }
