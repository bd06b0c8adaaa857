package retries

// This file reads the options, and keeps the spares out of the step.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/step"
)

type settings struct {
	retries, spares int
	check           string // a shell command
	checkTime       time.Duration
}

func parse(request *step.Request) (s settings, err error) {
	s = settings{retries: request.Farm.Retries, checkTime: 2 * time.Minute}
	spare, check, checkTime := request.Plugins.Find("spare"), request.Plugins.Find("node-check"), request.Plugins.Find("node-check-time")
	if given := cmp.Or(spare, check); given != nil && request.Farm.List != "" {
		return s, given.Invalid(errors.New("a farm finds its bad nodes by its items, and uses all the others; drop the option"))
	}
	if spare != nil {
		s.spares, err = strconv.Atoi(spare.Value)
		if err != nil || s.spares < 0 {
			return s, spare.Invalid(errors.New("give a number of nodes"))
		}
	}
	if check != nil {
		s.check = strings.TrimSpace(check.Value)
		if s.check == "" {
			return s, check.Invalid(errors.New("give a command"))
		}
	}
	if checkTime != nil {
		s.checkTime, err = options.ParseTimeLimit(checkTime.Value)
	}
	return s, checkTime.Invalid(err)
}

// keepSpares shrinks only what the step has inherited from the job.
func keepSpares(request *step.Request, job *engine.Allocation) error {
	given, _ := parse(request) // Check has passed
	all, kept := len(job.Nodes), len(job.Nodes)-given.spares
	if given.spares == 0 {
		return nil
	}
	if kept <= 0 {
		return fmt.Errorf("--spare=%d leaves the step no node, since %s has %d; ask the job for more", given.spares, job.Name, all)
	}
	spares := namesOf(job.Nodes[kept:])
	for index := range request.Components {
		wanted := &request.Components[index].Request
		if at := slices.IndexFunc(wanted.Hosts, func(host string) bool { return slices.Contains(spares, host) }); at >= 0 {
			return fmt.Errorf("the step names %s, which --spare=%d keeps free", wanted.Hosts[at], given.spares)
		}
		if nodes := wanted.MinNodes; !nodes.Inherited() && nodes.Value > kept && nodes.Value <= all {
			return fmt.Errorf("-N%d and --spare=%d need %d nodes, but %s has %d; drop -N, or ask the job for more", nodes.Value, given.spares, nodes.Value+given.spares, job.Name, all)
		}
		wanted.Excluded = slices.Concat(wanted.Excluded, spares)
		for _, count := range []*engine.Count{&wanted.Tasks, &wanted.GPUs.Total} {
			if count.Inherited() {
				count.Value = max(count.Value*kept/all, 1)
			}
		}
	}
	return nil
}

func namesOf(nodes []engine.Node) []string {
	names := make([]string, len(nodes))
	for index := range nodes {
		names[index] = nodes[index].Name
	}
	return names
}
