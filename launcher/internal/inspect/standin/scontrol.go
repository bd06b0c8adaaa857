package standin

// This file is `scontrol show step`.

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"glaunch/launcher/internal/cluster/slurm"
)

func scontrolSyntax() syntax {
	return syntax{"oneliner o", "details d", "all a", "hide", "local", "quiet Q"}
}

// shownStep is a block of the real command's output.
type shownStep struct {
	job, id string // as they are shown
	text    string
}

func scontrol(c *call) error {
	args, err := scontrolSyntax().parse(c.args)
	words := args.operands
	if err != nil || len(words) < 2 || len(words) > 3 || !abbreviates(words[0], "show", 2) || !abbreviates(words[1], "steps", 2) {
		return errNotOurs
	}
	job, wanted := splitID(strings.Join(words[2:], ""))
	asked := append(args.except(), "show", "step")
	if job != "" {
		asked = append(asked, job)
	}
	output, messages, err := c.ask(asked...)
	if err != nil {
		return errNotOurs
	}
	steps, err := c.replaceShownAgents(stepBlocks(output))
	if err != nil {
		return err
	}
	steps = slices.DeleteFunc(steps, func(s shownStep) bool { return wanted != "" && !namesStep(wanted, s.id) })
	for _, s := range steps {
		_, _ = c.stdout.WriteString(s.text)
	}
	if len(steps) == 0 && job != "" {
		c.status = 1
		_, _ = c.stdout.WriteString("Job step " + words[2] + " not found\n")
	}
	c.relay(messages)
	return nil
}

func abbreviates(word, full string, least int) bool {
	return len(word) >= least && strings.HasPrefix(full, strings.ToLower(word))
}

// replaceShownAgents keeps the real command's order of jobs, and within each puts the numbered steps last.
func (c *call) replaceShownAgents(blocks []string) (steps []shownStep, err error) {
	leaders, places := map[string]string{}, map[string]int{}
	for index, block := range blocks {
		job := shownJob(block)
		places[job] = cmp.Or(places[job], index+1)
		if !readStepBlock(block, job).isAgents() {
			continue
		}
		if leaders[job], err = c.ownJob(job); err != nil {
			return nil, err
		}
	}
	lists := c.stepsOf(slices.Collect(maps.Values(leaders)), request{})
	if len(lists) == 0 {
		return nil, errNotOurs
	}
	for _, block := range blocks {
		job := shownJob(block)
		steps = append(steps, c.shownSteps(block, job, lists[leaders[job]])...)
	}
	slices.SortStableFunc(steps, func(a, b shownStep) int { return cmp.Or(places[a.job]-places[b.job], compareSteps(a.id, b.id)) })
	return steps, nil
}

func shownJob(block string) string { return jobOf(strings.TrimPrefix(block, "StepId=")) }

// shownSteps takes what a step has from its job, such as the partition, from the agents' block.
func (c *call) shownSteps(block, job string, list *stepList) (steps []shownStep) {
	if list == nil {
		return []shownStep{{job: job, text: block}}
	}
	slurms := readStepBlock(block, job)
	if id := list.listAs(slurms.id, slurms.name); id != "" {
		return []shownStep{{job, id, strings.Replace(block, job+"."+slurms.id, job+"."+id, 1)}}
	}
	nodes := newNodeSet(slurms.nodes)
	for _, s := range list.running {
		if slurms.name != slurm.AgentStepName || s.HandedOver || !nodes.hasFirst(s.Nodes) {
			continue
		}
		id, limit := strconv.Itoa(s.Step), "UNLIMITED"
		if s.limit() > 0 {
			limit = fullClock(s.limit())
		}
		steps = append(steps, shownStep{job, id, setFields(block, row{
			"StepId": job + "." + id, "StartTime": c.date(s.Started) + " TimeLimit=" + limit, "Name": s.Name,
			"NodeList": s.Nodes, "Nodes": strconv.Itoa(len(expand(s.Nodes))), "CPUs": strconv.Itoa(s.CPUs), "Tasks": strconv.Itoa(s.Tasks),
			"TRES": units{}.resources(s), "Dist": "Unknown", "SrunHost:Pid": "(null):" + strconv.Itoa(s.PID),
		})})
	}
	return steps
}
