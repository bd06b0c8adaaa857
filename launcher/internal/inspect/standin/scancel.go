package standin

// This file is scancel.

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

// noSuchStep is the real command's status for a step that does not run.
const noSuchStep = 225

func scancelSyntax() syntax {
	return syntax{
		"signal s=", "quiet Q", "verbose v", "batch b", "full f", "hurry H", "ctld",
		"account A=", "name jobname n=", "partition p=", "qos q=", "reservation R=", "state t=", "user u=", "nodelist w=", "me",
	}
}

// cancellation is what a command line comes to. Nothing is signalled until all of it is known.
type cancellation struct {
	*call
	arguments
	jobs     map[string]*cancelledJob // by the user's id for them; nil if it is no glaunch job of the user's
	forSlurm []string
}

type cancelledJob struct {
	id      string
	list    *stepList
	slurms  []slurmStep
	ignored bool // by the options that select jobs
	targets []int
}

func scancel(c *call) error {
	args, err := scancelSyntax().parse(c.args)
	if err != nil {
		return c.guardAgents(c.args)
	}
	order := request{Signal: protocol.UserCancel(unix.SIGKILL)}
	if args.has("signal") {
		order.Signal = protocol.UserSignal(realSignal(args.last("signal").value))
	}
	if order.Signal.Number == 0 {
		return errNotOurs
	}
	n := &cancellation{call: c, arguments: args, jobs: map[string]*cancelledJob{}}
	ids := splitList(strings.Join(args.operands, ","))
	unusual := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slurm.IsJobID(jobOf(id)) })
	if err := c.guardAgents(unusual); !errors.Is(err, errNotOurs) {
		return err
	}
	if err := n.findJobs(ids); err != nil {
		return err
	}
	for _, id := range ids {
		n.route(id)
	}
	for _, job := range n.jobs {
		if job != nil && len(job.targets) > 0 {
			order.Targets = slices.Compact(slices.Sorted(slices.Values(job.targets)))
			if _, err := c.send(job.id, order); err != nil {
				c.fail(1, err.Error())
			}
		}
	}
	return n.cancelSlurms()
}

// realSignal returns 0 for a name that the real command does not know.
func realSignal(name string) syscall.Signal {
	const known = "HUP INT QUIT ABRT KILL ALRM TERM CHLD USR1 USR2 PIPE URG CONT STOP TSTP TTIN TTOU XCPU"
	_, err := strconv.Atoi(name)
	if err != nil && !slices.Contains(strings.Fields(known), strings.TrimPrefix(strings.ToUpper(name), "SIG")) {
		return 0
	}
	signal, _ := process.ParseSignal(name)
	return signal
}

// guardAgents is for a call that only the real command understands. It refuses one that names a step
// of a glaunch job, since Slurm's step of that number may be the agents', and so all of the job's steps.
func (c *call) guardAgents(words []string) error {
	for _, id := range splitList(strings.Join(words, ",")) {
		job, step := splitID(id)
		if _, isNumbered := stepNumber(step); !isNumbered || job == "" || job[0] == '-' {
			continue
		}
		whole, _, _ := strings.Cut(job, "_")                         // squeue takes no range of an array's tasks
		components, _ := c.Queue([]string{"JobID"}, "--jobs="+whole) // of what squeue cannot read, scancel has the error
		steps, err := c.slurmSteps(slices.Concat(components...)...)
		if len(components) > 0 && err != nil {
			return err
		}
		if slices.ContainsFunc(steps, func(s slurmStep) bool { return s.isAgents() && slices.Contains(slices.Concat(components...), s.job) }) {
			return fmt.Errorf("nothing was cancelled, since %.40q is a step of glaunch's; name it as JOB.STEP, with no options but those in glaunch-stand-ins(1)", id)
		}
	}
	return errNotOurs
}

// findJobs fails if a job is out of reach, since the real command could then hit the agents' step.
func (n *cancellation) findJobs(ids []string) (err error) {
	result := errNotOurs
	for _, id := range ids {
		job, step := splitID(id)
		_, isNumbered := stepNumber(step)
		if _, seen := n.jobs[job]; seen || !isNumbered || !slurm.IsJobID(job) {
			continue
		}
		if n.jobs[job], err = n.findJob(job); err != nil {
			return fmt.Errorf("nothing was cancelled, since glaunch's steps in job %s are out of reach: %w", job, err)
		} else if n.jobs[job] != nil {
			result = nil
		}
	}
	return result
}

func (n *cancellation) findJob(named string) (*cancelledJob, error) {
	id, err := n.ownJob(named)
	if id == "" {
		return nil, err
	}
	filters := n.except("signal", "quiet", "verbose", "batch", "full", "hurry", "ctld")
	job := &cancelledJob{id: id}
	job.slurms, err = n.stepsInJob(id)
	if !slices.ContainsFunc(job.slurms, slurmStep.isAgents) {
		return nil, err
	}
	answer, err := n.send(id, request{})
	if err != nil {
		return nil, err
	}
	job.list = newStepList(answer.Running)
	if len(filters) > 0 { // squeue has them too
		selected, err := n.Queue([]string{"JobID"}, append(filters, "--jobs="+id)...)
		job.ignored = len(selected) == 0
		return job, err
	}
	return job, nil
}

// route notes who is to signal a step.
func (n *cancellation) route(id string) {
	named, wanted := splitID(id)
	job := n.jobs[named]
	number, isNumbered := stepNumber(wanted)
	if job == nil || !isNumbered {
		n.forSlurm = append(n.forSlurm, id)
		return
	}
	own, slurms := job.meantBy(number)
	switch {
	case job.ignored:
	case len(slurms) > 1 || own != nil && len(slurms) > 0:
		n.fail(1, n.ambiguity(id, job, own, slurms))
	case own != nil:
		n.announce(id)
		job.targets = append(job.targets, own.Step)
	case len(slurms) == 1:
		n.forSlurm = append(n.forSlurm, named+"."+renumbered(wanted, slurms[0]))
	default:
		n.announce(id)
		if !n.has("signal") {
			n.fail(noSuchStep, "Kill job error on job step id "+job.id+": Invalid job id specified")
		}
	}
}

// meantBy returns the running steps that have a number in SLURM_STEP_ID or are listed under it: glaunch's, and Slurm's by their ids.
func (j *cancelledJob) meantBy(number int) (own *step, slurms []int) {
	hidden := map[int]bool{} // Slurm's ids that no task sees
	for _, s := range j.list.running {
		if !s.HandedOver && s.Step == number {
			own = s
		} else if s.HandedOver && !s.SeesSlurmID {
			hidden[*s.SlurmStep] = true
		}
	}
	for _, s := range j.slurms {
		actual, _ := stepNumber(s.id)
		listed, isListed := stepNumber(j.list.listAs(s.id, s.name))
		if isListed && (actual == number && !hidden[actual] || listed == number) && !slices.Contains(slurms, actual) {
			slurms = append(slurms, actual)
		}
	}
	return own, slurms
}

func (n *cancellation) ambiguity(id string, job *cancelledJob, own *step, slurms []int) string {
	var ways []string
	if own != nil {
		ways = append(ways, fmt.Sprintf("glaunch's step %.40q (glaunchctl --job %s cancel %d)", own.Name, job.id, own.Step))
	}
	for _, number := range slurms {
		at := slices.IndexFunc(job.slurms, func(s slurmStep) bool { return namesStep(strconv.Itoa(number), s.id) })
		ways = append(ways, fmt.Sprintf("the real srun's step %.40q (%s %s.%d)", job.slurms[at].name, n.real, job.id, number))
	}
	return fmt.Sprintf("%s is ambiguous, so no step got the signal: it means both %s", id, strings.Join(ways, " and "))
}

func (n *cancellation) announce(id string) {
	switch {
	case !n.has("verbose"):
	case n.has("signal"):
		n.say(fmt.Sprintf("Signal %d to step %s", realSignal(n.last("signal").value), id))
	default:
		n.say("Terminating step " + id)
	}
}

func (n *cancellation) cancelSlurms() error {
	if len(n.forSlurm) == 0 {
		return nil
	}
	output, messages, err := n.ask(append(n.except(), n.forSlurm...)...)
	_, _ = n.stdout.WriteString(output)
	n.relay(messages)
	if failure, failed := errors.AsType[*process.Failure](err); failed {
		n.status = max(n.status, failure.Status)
		return nil
	}
	return err
}
