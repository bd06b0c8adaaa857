package options

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/sys/process"
)

// readStep reads what all components share. These options carry forward, so the last reading has them all.
func (r *reader) readStep() {
	step := &r.invocation.Step
	step.Name = r.stepName()
	step.JobID = valueOf(r, optJobID, parseJobID)
	step.MPI, step.MPITyped = r.mpi(), r.get(optMPI).origin == typed
	step.Verbosity, step.Quiet = r.verbosity(), r.has(optQuiet)
	step.Immediate = pointerTo(r, optImmediate, parseImmediate)
	step.Propagate, step.PropagateGiven = r.limits(), r.has(optPropagate)
	step.Prolog, step.Epilog = r.program(optProlog), r.program(optEpilog)
	step.Terminal = pointerTo(r, optPty, parseDescriptor)
	step.Unbuffered = r.on(optUnbuffered) || step.Terminal != nil
	step.DryRun = r.dryRun()
	step.Plugins = r.pluginOptions()
	r.noteChosen()
	r.readEnding(step)
	r.readFarm(&step.Farm)
}

// stepName is the first program's where the only name is the job's, as in srun.
func (r *reader) stepName() string {
	if command := r.invocation.Components[0].Command; r.get(optJobName).origin == inherited && len(command) > 0 {
		return filepath.Base(command[0])
	}
	return r.text(optJobName)
}

func (r *reader) readEnding(step *Step) {
	step.TimeLimit = valueOf(r, optTime, ParseTimeLimit)
	step.Wait = pointerTo(r, optWait, parseSeconds)
	step.NodeTimeout = valueOf(r, optNodeTimeout, parseNodeTimeout)
	if r.has(optKillOnBadExit) {
		step.KillOnBadExit = new(r.on(optKillOnBadExit))
	}
	step.NoKill = r.on(optNoKill)
	step.OOMKillStep = r.on(optOOMKillStep)
	if step.OOMKillStep {
		r.export("SLURM_OOM_KILL_STEP", "1")
	} else {
		r.export("SLURM_OOM_KILL_STEP", "0")
	}
	step.WaitForChildren = r.has(optWaitForChildren)
	step.IgnoredSignals = valueOf(r, optIgnoreSignals, parseIgnoredSignals)
	switch {
	case r.has(optQuitOnInterrupt):
		step.Interrupt = InterruptQuits
	case r.on(optDisableStatus):
		step.Interrupt = InterruptIsForwarded
	}
}

func parseJobID(text string) (string, error) {
	if text == "" || strings.Trim(text, "0123456789_+") != "" {
		return "", errors.New("give a job's number")
	}
	return text, nil
}

func parseImmediate(text string) (time.Duration, error) {
	if text == "" {
		return time.Second, nil
	}
	return parseSeconds(text)
}

func parseDescriptor(text string) (int, error) {
	if text == "" {
		return 0, nil
	}
	return parseNumber(text)
}

func parseIgnoredSignals(text string) (signals []syscall.Signal, err error) {
	for name := range strings.SplitSeq(text, ",") {
		switch signal, _ := process.ParseSignal(name); signal {
		case unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2:
			signals = append(signals, signal)
		default:
			return nil, fmt.Errorf("%s is not one of INT, QUIT, TERM, HUP, USR1, USR2", shown(name))
		}
	}
	return signals, nil
}

// verbosity counts -v, or else takes the count in SLURM_DEBUG.
func (r *reader) verbosity() (count int) {
	for _, s := range r.settings {
		if s.option.id == optVerbose && s.onCommandLine() {
			count++
		}
	}
	if count == 0 && r.has(optVerbose) && !r.has(optQuiet) {
		count, _ = parseNumber(r.text(optVerbose))
	}
	return count
}

func (r *reader) mpi() string {
	s := r.get(optMPI)
	if s.origin == typed && r.index > 0 && s.text != r.invocation.Step.MPI {
		r.fail(errors.New("--mpi applies to the whole step; put it before the first colon"))
	}
	switch kind := strings.ToLower(s.text); {
	case kind == "", kind == "openmpi": // a plugin of old, which offered nothing itself
		return ""
	case kind == "none", kind == "pmi2", kind == "pmix", kind == "list":
		return kind
	case strings.HasPrefix(kind, "pmix_v"), kind == "pspmix":
		return "pmix"
	}
	r.invocation.needSlurm(s.String() + " needs a plugin of Slurm's (glaunch has pmi2, pmix and none)")
	return ""
}

func (r *reader) dryRun() DryRun {
	s := r.get(optDryRun)
	switch form := DryRun(strings.ToLower(s.text)); {
	case !s.given():
	case form == NoDryRun:
		return DryRunPicture
	case form == DryRunPicture, form == DryRunTable, form == DryRunJSON, form == DryRunSVG:
		return form
	default:
		r.check(s, s.option.unknownWord(s.text))
	}
	return NoDryRun
}

// resourceLimits are those that --propagate can name.
var resourceLimits = process.Resources()

func (r *reader) limits() []int {
	s, chosen := r.get(optPropagate), 0 // a bit for each of resourceLimits
	for name := range strings.SplitSeq(strings.ToUpper(s.text), ",") {
		bits, known := limitBits(strings.TrimPrefix(name, "RLIMIT_"))
		chosen |= bits
		if !known {
			r.check(s, s.option.unknownWord(name))
		}
	}
	resources := make([]int, 0, len(resourceLimits))
	for at, limit := range resourceLimits {
		if chosen>>at&1 != 0 {
			resources = append(resources, limit.Number)
		}
	}
	return resources
}

func limitBits(name string) (bits int, known bool) {
	for at, limit := range resourceLimits {
		if name == limit.Name || name == "ALL" || name == "" {
			bits |= 1 << at
		}
	}
	return bits, bits != 0 || name == "NONE"
}
