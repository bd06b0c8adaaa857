package engine

import (
	"errors"
	"fmt"
	"slices"
)

// MaxTasks is the most tasks that one step may have.
const MaxTasks = 1 << 22

// ErrBusy means that the step would fit the job, but not beside the steps that are running.
var ErrBusy = errors.New("the resources are in use by other steps")

// Place decides where a step runs. Its error is ErrBusy if waiting can help; any other is final.
func Place(allocation Allocation, requests []Request, usage Usage) (Plan, error) {
	if len(requests) == 0 || len(allocation.Nodes) == 0 {
		return Plan{}, errors.New("a step needs a request and an allocation with at least one node")
	}
	step := step{job: &allocation, requests: requests, sharing: sharingOf(requests)}
	plan, err := step.placeInAnyLayout(usage)
	if isFinal(err) && (allocation.EnforceBinding || slices.ContainsFunc(requests, Request.hasSoftLimits)) {
		step.dropsSoftLimits = true
		if plan, err := step.placeInAnyLayout(usage); !isFinal(err) {
			return plan, err
		}
	}
	return plan, err
}

// hasSoftLimits reports the options that hold wherever the idle job allows, but for which no step is refused.
func (r Request) hasSoftLimits() bool { return r.TasksPerNode.Given() || r.GPUs.EnforceBinding }

func (s *step) placeInAnyLayout(usage Usage) (Plan, error) {
	s.layout = separateNodes
	plan, err := s.placeBeside(usage)
	if isFinal(err) && len(s.requests) > 1 {
		s.layout = sharedNodes
		return s.placeBeside(usage)
	}
	return plan, err
}

func isFinal(err error) bool { return err != nil && !errors.Is(err, ErrBusy) }

// A step is the requests being placed.
type step struct {
	job             *Allocation
	requests        []Request
	sharing         Sharing
	layout          layout
	dropsSoftLimits bool // see Request.hasSoftLimits
}

// layout says how a step's components stand to each other.
type layout int

const (
	separateNodes layout = iota
	sharedNodes          // on disjoint cores, in a job with too few nodes to keep them apart
)

// sharingOf books the whole step if any component wants that.
func sharingOf(requests []Request) Sharing {
	sharing := ExternalLauncher
	for index := range requests {
		sharing = min(sharing, requests[index].Sharing)
	}
	return sharing
}

// placeBeside asks "can it run now?" and, only if not, "can it ever run?".
func (s *step) placeBeside(usage Usage) (Plan, error) {
	others := loadsOf(s.job, usage, s.sharing)
	plan, err := s.place(others, usage.NextNode)
	if err == nil {
		return plan, nil
	}
	if others != nil || usage.NextNode != 0 {
		plan, err = s.place(nil, 0)
	}
	switch {
	case err != nil:
		return Plan{}, worded(err)
	case others.block(s.job, plan):
		return Plan{}, ErrBusy
	}
	return plan, nil
}

func (s *step) place(others loads, nextNode int) (Plan, error) {
	plan := Plan{Sharing: s.sharing, NextNode: nextNode}
	for component := range s.requests {
		if err := s.addComponent(&plan, component, others); err != nil {
			if len(s.requests) > 1 {
				err = fmt.Errorf("component %d of the step: %w", component, err)
			}
			return Plan{}, err
		}
	}
	if s.layout == sharedNodes {
		plan.Nodes = mergeParts(plan.Nodes, len(s.job.Nodes))
	}
	return plan, nil
}

// addComponent is the way of a request: counts, nodes, tasks for each node, and then each node's bindings.
func (s *step) addComponent(plan *Plan, component int, others loads) error {
	d, err := s.demandOf(component, plan.Nodes)
	if err != nil {
		return err
	}
	d.loads = s.withSiblings(others, component, plan.Nodes)
	chosen, err := d.chooseNodes(&plan.NextNode)
	if err != nil {
		return err
	}
	tasks := d.spread(chosen)
	if plan.Tasks+tasks > MaxTasks {
		return fmt.Errorf("the step has %d tasks, but the limit is %d", plan.Tasks+tasks, MaxTasks)
	}
	d.warnOfWaivedLimit(chosen)
	summary := d.summary(plan.Tasks, tasks, len(chosen))
	parts := d.numberRanks(chosen, component, summary)
	if err := d.fillParts(parts, chosen); err != nil {
		return err
	}
	plan.Tasks += tasks
	plan.Nodes = append(plan.Nodes, parts...)
	plan.Components = append(plan.Components, summary)
	plan.Warnings = appendNew(plan.Warnings, d.warnings...)
	return nil
}

func (d *demand) summary(firstRank, tasks, nodes int) ComponentPlan {
	order := d.Distribution.Nodes
	if order == DefaultOrder {
		order = Block
		if tasks <= nodes {
			order = Cyclic
		}
	}
	return ComponentPlan{
		FirstRank: firstRank, Tasks: tasks, NodeOrder: order, Exact: d.exact,
		CPUsPerTask: max(d.CPUsPerTask.Value, 0), TasksPerNode: max(d.TasksPerNode.Value, 0),
	}
}

func appendNew(texts []string, more ...string) []string {
	for _, text := range more {
		if !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return texts
}
