package job

// This file gives the real srun the steps that only it can run.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/slurm"
)

const (
	usageStatus = 255
	quietWait   = 5 * time.Second
	// matchedVersion is the release of Slurm whose srun glaunch follows.
	matchedVersion = "slurm 26.05.3"
)

// handOver is one command line on its way to the real srun.
type handOver struct {
	name       string // that glaunch was called by
	args       []string
	invocation *options.Invocation
	env        slurm.Env
	stderr     io.Writer
}

// HandOver replaces this process with the real srun if the step needs it. It returns
// handed only when it has refused the step. args begins with the program's name.
func HandOver(args []string, invocation *options.Invocation, getenv func(string) (string, bool), stderr io.Writer) (status int, handed bool) {
	h := handOver{"glaunch", args[1:], invocation, getenv, stderr}
	if filepath.Base(args[0]) == "srun" {
		h.name = "srun"
	}
	if err := PassOn(args, getenv); err != nil {
		return h.refuse(err), true
	}
	reasons := h.reasons()
	if len(reasons) == 0 {
		return 0, false
	}
	return h.refuse(h.run(strings.Join(reasons, "; "))), true
}

// PassOn replaces this process with the real srun if glaunch was called by that name outside
// any job, since the command line is then one that makes an allocation.
func PassOn(args []string, getenv func(string) (string, bool)) error {
	if filepath.Base(args[0]) != "srun" || kindOf(getenv) != Machine || slurm.Env(getenv).Get("GLAUNCH_JOB_ID") != "" {
		return nil
	}
	if srun, err := slurm.FindSrun(getenv); err == nil {
		return become(srun, args[1:])
	}
	return nil
}

// reasons lists why only the real srun can run a step.
func (h handOver) reasons() []string {
	reasons := slices.Clone(h.invocation.NeedsSlurm)
	if h.invocation.Unknown != nil {
		return append(reasons, h.invocation.Unknown.Error())
	}
	if h.isForAnotherJob() {
		return append(reasons, fmt.Sprintf("--jobid %.40q is not the job that this shell is in", h.invocation.Step.JobID))
	}
	if mpi := h.siteMPI(); mpi != "" {
		reasons = append(reasons, fmt.Sprintf("the site's MpiDefault=%s needs Slurm's plugin, unless --mpi names another", mpi))
	}
	return reasons
}

func (h handOver) isForAnotherJob() bool {
	id := h.invocation.Step.JobID
	return id != "" && id != h.env.Get("SLURM_JOB_ID") && id != h.env.LeaderID()
}

func (h handOver) siteMPI() string {
	if h.invocation.Step.MPI != "" || kindOf(h.env) != Slurm {
		return ""
	}
	j := &Job{env: h.env, purpose: attaching}
	if j.enterSlurm() != nil {
		return "" // opening the job reports it
	}
	if known, found := j.readOneNode(); found {
		return known.site.MPI
	}
	facts, _ := j.factsUnlessServed()
	return facts.Site.MPI
}

func (h handOver) run(why string) error {
	srun, err := h.realSrun()
	switch {
	case err != nil && h.invocation.Unknown != nil:
		return h.invocation.Unknown
	case err != nil:
		return fmt.Errorf("%s, and %w", why, err)
	}
	h.say("handing this step to " + srun + ": " + why)
	if h.isForAnotherJob() {
		return become(srun, h.args)
	}
	slow := time.AfterFunc(quietWait, func() { h.say("waiting for glaunch's steps to leave the nodes; glaunchctl steps lists them") })
	args, err := h.fence()
	slow.Stop()
	if err != nil {
		return err
	}
	return become(srun, args)
}

func (h handOver) say(news string) {
	if !h.invocation.Step.Quiet {
		_, _ = fmt.Fprintf(h.stderr, "%s: %s\n", h.name, news)
	}
}

func (h handOver) realSrun() (string, error) {
	switch kind := kindOf(h.env); {
	case kind == Rehearsal:
		return "", errors.New("a rehearsal has no Slurm to hand the step to")
	case kind != Slurm && !h.isForAnotherJob():
		return "", errors.New("this is no Slurm job; run it under sbatch or salloc")
	case h.invocation.Step.Farm.List != "":
		return "", errors.New("the real srun has no --each")
	}
	return slurm.FindSrun(h.env)
}

func become(srun string, args []string) error {
	return fmt.Errorf("cannot run %s: %w", srun, syscall.Exec(srun, append([]string{"srun"}, args...), os.Environ()))
}

func (h handOver) refuse(err error) (status int) {
	_, _ = fmt.Fprintf(h.stderr, "%s: error: %v\n", h.name, err)
	if errors.Is(err, h.invocation.Unknown) {
		return usageStatus
	}
	return 1
}

// SrunVersion answers "srun --version". mpirun chooses its options by it, so outside
// a job, where the real srun gets those options, it is that one's answer.
func SrunVersion(getenv func(string) (string, bool)) string {
	srun, err := slurm.FindSrun(getenv)
	if err != nil || kindOf(getenv) != Machine {
		return matchedVersion
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	answer, err := exec.CommandContext(ctx, srun, "--version").Output()
	if words := strings.Fields(string(answer)); err == nil && len(words) == 2 {
		return "slurm " + words[1]
	}
	return matchedVersion
}
