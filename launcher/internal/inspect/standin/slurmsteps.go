package standin

// This file asks Slurm for the steps that it runs itself.

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"glaunch/launcher/internal/cluster/slurm"
)

// slurmStep is a step of the user's that has not ended.
type slurmStep struct {
	job, id, name, nodes, tasks, cpus, started string
	pending                                    bool
}

func (s slurmStep) isAgents() bool { return s.name == slurm.AgentStepName }

func (s slurmStep) isNumbered() bool {
	_, isNumbered := stepNumber(s.id)
	return isNumbered
}

// slurmSteps has those of all the user's jobs. But a job under stepmgr hides its steps from squeue, and has to be named.
func (c *call) slurmSteps(named ...string) (steps []slurmStep, err error) {
	rows, err := c.Queue([]string{"JobID", "StepID", "StepName", "Nodes", "NumTasks", "NumCPUs", "StartTime"}, "--steps", "--user="+ownUID())
	listed, hasNumbered := map[string]bool{}, map[string]bool{}
	for _, row := range rows {
		s := slurmStep{job: row[0], id: stepOf(row[1]), name: row[2], nodes: row[3], tasks: row[4], cpus: row[5], started: row[6]}
		steps, listed[s.job], hasNumbered[s.job] = append(steps, s), true, hasNumbered[s.job] || s.isNumbered()
	}
	for _, job := range named[:min(len(named), mostVisits)] {
		if !listed[job] || hasNumbered[job] { // stepmgr needs an extern step, which squeue shows
			continue
		}
		hasNumbered[job] = true
		shown, showErr := c.ShowSteps(job)
		if showErr != nil {
			return steps, showErr
		}
		for _, block := range stepBlocks(shown) {
			if s := readStepBlock(block, job); s.isNumbered() {
				steps = append(steps, s)
			}
		}
	}
	return steps, err
}

// stepsInJob has those of all components of one job.
func (c *call) stepsInJob(leader string) ([]slurmStep, error) {
	rows, err := c.Queue([]string{"JobID", "JobArrayID"}, "--jobs="+leader)
	if err != nil {
		return nil, err
	}
	var components []string
	for _, ids := range rows {
		if slurm.Leader(ids[0], ids[1]) == leader {
			components = append(components, ids[0])
		}
	}
	steps, err := c.slurmSteps(components...)
	return slices.DeleteFunc(steps, func(s slurmStep) bool { return !slices.Contains(components, s.job) }), err
}

// ownJob returns the number of the job that has the named one's ledger, or "" unless that is one of the user's.
func (c *call) ownJob(named string) (string, error) {
	if c.isInside(named) {
		return named, nil
	}
	queued, err := c.LookUp(named)
	if queued == nil || strconv.Itoa(queued.UID) != ownUID() {
		return "", err
	}
	return queued.ID, nil
}

// stepBlocks cuts the output of scontrol show step, and keeps each step's text whole.
func stepBlocks(shown string) (blocks []string) {
	for line := range strings.Lines(shown) {
		if strings.HasPrefix(line, "StepId=") || len(blocks) == 0 {
			blocks = append(blocks, "")
		}
		blocks[len(blocks)-1] += line
	}
	return blocks
}

// readStepBlock reads the fields before the name first, since the name is the user's text.
func readStepBlock(block, job string) slurmStep {
	head, rest, _ := strings.Cut(block, " Name=")
	fields := row{}
	for _, word := range strings.Fields(head) {
		name, value, _ := strings.Cut(word, "=")
		fields[name] = value
	}
	if fields["UserId"] != ownUID() {
		return slurmStep{}
	}
	return slurmStep{
		job: job, id: stepOf(fields["StepId"]), name: rest[:max(0, strings.LastIndex(rest, " Network="))], nodes: fields["NodeList"],
		tasks: fields["Tasks"], cpus: fields["CPUs"], started: fields["StartTime"], pending: fields["State"] == "PENDING",
	}
}

// setFields replaces the values of a block's fields, which must have no spaces. A date may, and ends before TimeLimit.
func setFields(block string, values row) string {
	return regexp.MustCompile(`StartTime=.* TimeLimit=\S*|[\w:]+=\S*`).ReplaceAllStringFunc(block, func(field string) string {
		name, _, _ := strings.Cut(field, "=")
		if value, isGiven := values[name]; isGiven {
			return name + "=" + value
		}
		return field
	})
}
