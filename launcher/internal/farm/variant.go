// What an item's options come to, and how much of the job it takes.

package farm

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"glaunch/engine"
	"glaunch/launcher/internal/farm/attempt"
	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/codec"
)

const mostVariants = 1024 // kept for the items to come

// variant is the step of all items that have the same open values, with marks still in its texts.
type variant struct {
	request   step.Request
	retries   int
	firstItem int // the number of that for which it was made
	shape     *shape
}

// shape is a demand for resources. Its items can take each other's places.
type shape struct {
	requests []engine.Request // booked, even if the items overlap other steps
	overlaps bool
	tasks    int
	nodes    int
	share    float64 // of the launcher's descriptors and processes
	weight   float64 // share of the job
	limit    string  // which of them the share is of

	// The rest is the scheduler's.
	waiting []*task // by number
	width   int     // so many are known to fit the idle job side by side
	full    bool    // and no more do
	packed  []engine.Holding
	slots   *int // of leases in the idle job, once that has been asked
}

// catalog reads and checks each variant once.
type catalog struct {
	check      func(*step.Request) error
	template   *options.Template
	marks      *items.Marks
	allocation engine.Allocation
	limits     limits

	mutex    sync.Mutex // a pipe's items are checked while earlier ones are claimed
	variants map[string]*variant
	shapes   map[string]*shape
	warnings []string
	mixed    bool // there has been more than one shape
	sinks    sinks
	appends  bool // the items share an output file
}

func (c *catalog) of(item items.Item) (*variant, error) {
	values := c.marks.FillOptions(c.template.Open, item)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	key := strings.Join(values, "\x00")
	if known := c.variants[key]; known != nil {
		return known, nil
	}
	found, err := c.read(values)
	if err != nil && len(values) > 0 {
		return nil, fmt.Errorf("%s: %s", item.Label(), err.Error()) // not wrapped: the command line itself is sound
	} else if err != nil {
		return nil, err
	}
	if len(c.variants) == mostVariants {
		clear(c.variants)
	}
	c.variants[key], found.firstItem = found, item.Number
	return found, nil
}

func (c *catalog) read(values []string) (*variant, error) {
	invocation, err := c.template.Fill(values)
	if err != nil {
		return nil, err
	}
	if len(invocation.NeedsSlurm) > 0 {
		return nil, errors.New(strings.Join(invocation.NeedsSlurm, "; ") + ", but a farm goes to the real srun only as a whole")
	}
	found := &variant{request: attempt.NewRequest(invocation), retries: invocation.Step.Farm.Retries}
	for index := range found.request.Components {
		component := &found.request.Components[index]
		component.Append = component.Append || c.appends
		if c.sinks.stdout != "" {
			component.Stdout.File = nil
		}
		if c.sinks.stderr != "" {
			component.Stderr.File = nil
		}
	}
	if first := &invocation.Components[0]; invocation.Step.Farm.AsJob && (len(invocation.Components) > 1 || first.MultiProg != nil) {
		return nil, errors.New("--as-job runs one command for each item; start the several programs as a step inside it")
	}
	if err := c.check(&found.request); err != nil {
		return nil, err
	}
	found.shape, err = c.shapeOf(&found.request)
	return found, err
}

func (c *catalog) shapeOf(request *step.Request) (*shape, error) {
	s := &shape{requests: request.Resources()}
	key := string(codec.Encode(nil, &s.requests))
	if known := c.shapes[key]; known != nil {
		return known, nil
	}
	plan, err := engine.Place(c.allocation, s.requests, engine.Usage{})
	if err != nil {
		return nil, err
	}
	if err := request.CheckPrograms(&plan); err != nil {
		return nil, err
	}
	for index := range s.requests {
		if s.requests[index].Sharing == engine.Overlapping {
			s.requests[index].Sharing = engine.Booked
		}
	}
	s.overlaps, s.tasks, s.nodes = plan.Sharing != engine.Booked, plan.Tasks, len(plan.Nodes)
	s.share, s.limit = c.limits.shareOf(plan)
	c.warn(plan.Warnings...)
	s.weight = weightOf(plan, c.allocation)
	c.mixed = c.mixed || len(c.shapes) > 0
	if len(c.shapes) == mostVariants {
		clear(c.shapes)
	}
	c.shapes[key] = s
	return s, nil
}

// weightOf is the largest share that a plan takes of any of the job's resources.
func weightOf(plan engine.Plan, job engine.Allocation) float64 {
	var taken, all [3]float64
	for _, n := range plan.Nodes {
		taken = [...]float64{taken[0] + float64(n.CPUs.Len()), taken[1] + float64(n.GPUs.Len()), taken[2] + float64(n.MemoryMB)}
	}
	for _, n := range job.Nodes {
		all = [...]float64{all[0] + float64(n.CPUs.Len()), all[1] + float64(n.GPUs.Len()), all[2] + float64(n.MemoryMB)}
	}
	return max(taken[0]/max(all[0], 1), taken[1]/max(all[1], 1), taken[2]/max(all[2], 1))
}

// weigh takes a bad item for weightless; it is refused when its turn comes.
func (c *catalog) weigh(item items.Item) float64 {
	found, err := c.of(item)
	if err != nil {
		return 0
	}
	return found.shape.weight
}

func (c *catalog) warn(warnings ...string) {
	const most = 10
	for _, warning := range warnings {
		if len(c.warnings) < most && !slices.Contains(c.warnings, warning) {
			c.warnings = append(c.warnings, warning)
		}
	}
}

// hasRoomFor tells whether so many items fit the idle job. It places no more of them than it is asked about.
func (s *shape) hasRoomFor(count int, allocation engine.Allocation) bool {
	for s.width < count && !s.full {
		plan, err := engine.Place(allocation, s.requests, engine.Usage{Held: s.packed})
		s.full = err != nil || s.width > 0 && plan.Sharing != engine.Booked
		if !s.full {
			s.width, s.packed = s.width+1, engine.AddHoldings(s.packed, plan)
		}
	}
	return s.width >= count
}

// canAvoid tells whether the step would be the same without the nodes.
func (s *shape) canAvoid(nodes []string, allocation engine.Allocation) bool {
	requests := slices.Clone(s.requests)
	for index := range requests {
		requests[index].Excluded = slices.Concat(requests[index].Excluded, nodes)
	}
	plan, err := engine.Place(allocation, requests, engine.Usage{})
	return err == nil && plan.Tasks == s.tasks
}
