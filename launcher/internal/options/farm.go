package options

// This file reads the options that make a farm: one step for each item of a list or a table.

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/sys/process"
)

// Farm holds --each or --table, and their companions.
type Farm struct {
	List     string // empty when the invocation is a single step
	Table    bool   // List is a table
	Literal  bool   // no line is a remark, and none is refused as doubtful
	Retries  int
	JobLog   string
	Resume   bool
	SameWork bool // resume, though the log has another command
	Halt     Halt
	Drain    syscall.Signal
	// Withheld is a signal of the job's that the tasks do not get. Any step has it that runs in an item of a farm with --drain=SIGNAL,finish.
	Withheld syscall.Signal
	AsJob    bool
	Shard    Shard
}

// WithheldVariable passes Farm.Withheld on to the steps that an item starts.
const WithheldVariable = "GLAUNCH_ITEM_WITHHELD"

// Halt is how many items may fail before the farm stops. The zero value is no limit.
type Halt struct {
	Count   int
	Percent bool
}

// Shard is one of Count parts of a list. The zero value is the whole list.
type Shard struct{ Index, Count int }

// Has reports whether the item at a position, from 1, belongs to the shard.
func (s Shard) Has(position int) bool { return s.Count == 0 || (position-1)%s.Count == s.Index }

// Size is how many items of a list belong to the shard.
func (s Shard) Size(total int) int { return (total - s.Index + max(s.Count, 1) - 1) / max(s.Count, 1) }

// Option is the option that named the list.
func (f Farm) Option() string {
	if f.Table {
		return "--table"
	}
	return "--each"
}

func (r *reader) readFarm(farm *Farm) {
	*farm = Farm{
		List: cmp.Or(r.text(optEach), r.text(optTable)), Table: r.has(optTable),
		Retries: valueOf(r, optRetries, parseNumber), JobLog: r.text(optJobLog), Resume: r.has(optResume),
		Halt: valueOf(r, optHalt, parseHalt), Shard: valueOf(r, optShard, r.getenv.parseShard),
		Literal: r.has(optLiteral), AsJob: r.has(optAsJob), SameWork: r.has(optSameWork),
	}
	drain := valueOf(r, optDrain, parseDrain)
	farm.Drain = drain.signal
	if drain.finish {
		farm.Withheld = drain.signal
	} else if inherited := r.getenv.value(WithheldVariable); inherited != "" {
		farm.Withheld, _ = process.ParseSignal(inherited) // only glaunch sets it
	}
	for _, id := range [...]id{optEach, optTable, optJobLog} {
		if s := r.get(id); s.given() && s.text == "" {
			r.check(s, errors.New("give a file's name"))
		}
	}
	for _, id := range [...]id{optJobLog, optResume, optHalt, optDrain, optShard, optLiteral, optAsJob} {
		if r.has(id) && farm.List == "" {
			r.fail(usageErrorf("%s works on a list of steps; add --each FILE or --table FILE", r.get(id).name()))
		}
	}
	if farm.Resume && farm.JobLog == "" {
		r.fail(usageErrorf("--resume reads what succeeded from a log; add --joblog FILE"))
	}
	if farm.SameWork && !farm.Resume {
		r.fail(usageErrorf("--same-work lets --resume go on with a changed command; add --joblog FILE --resume"))
	}
	r.either(optEach, optTable)
	r.either(optEach, optPty)
	r.either(optTable, optPty)
}

func parseHalt(text string) (Halt, error) {
	digits, percent := strings.CutSuffix(text, "%")
	count, err := parsePositive(digits)
	if err != nil || percent && count > 100 {
		return Halt{}, errors.New("give a number of failed items from 1 up, or a share from 1% to 100%")
	}
	return Halt{count, percent}, nil
}

type drain struct {
	signal syscall.Signal
	finish bool
}

// parseDrain takes only the signals that a step lives through or ends on in good order.
func parseDrain(text string) (drain, error) {
	name, finish := strings.CutSuffix(text, ",finish")
	switch signal, _ := process.ParseSignal(name); signal {
	case unix.SIGUSR1, unix.SIGUSR2, unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGALRM, unix.SIGURG, unix.SIGXCPU:
		return drain{signal, finish}, nil
	}
	return drain{}, errors.New("give USR1, USR2, TERM, INT, HUP, ALRM, URG or XCPU: the signal that sbatch --signal names, with or without ,finish")
}

// limitToOneTask keeps the job's counts from running each item many times over. The farm's own line may ask for more.
func (r *reader) limitToOneTask() {
	isTyped := func(id id) bool { return r.get(id).onCommandLine() }
	if isTyped(optTasks) || isTyped(optMultiProg) {
		return
	}
	r.dropInherited(optTasks, optTasksPerNode, optTasksPerGPU)
	if isTyped(optTasksPerNode) || isTyped(optTasksPerGPU) {
		return
	}
	r.dropInherited(optNodes)
	one := setting{option: &option{id: optTasks, name: "ntasks", value: "N"}, text: "1", origin: typed}
	if isTyped(optNodes) || isTyped(optNodelist) || isTyped(optNodefile) {
		one.option = &option{id: optTasksPerNode, name: "ntasks-per-node", value: "N"} // or -c would fill the nodes
	}
	if !strings.HasPrefix(r.text(optDistribution), "arbitrary") { // whose host list gives the count
		r.settings = append(r.settings, one)
	}
}

func (getenv environment) parseShard(text string) (Shard, error) {
	if text == "" {
		return getenv.arrayShard()
	}
	part, parts, _ := strings.Cut(text, "/")
	index, indexErr := parseNumber(part)
	count, countErr := parsePositive(parts)
	if indexErr != nil || countErr != nil || index >= count {
		return Shard{}, errors.New("give I/N, with I from 0 to N-1, such as 0/8")
	}
	return Shard{index, count}, nil
}

// arrayShard is this job's place in its array, whose indices may start anywhere and have any stride.
func (getenv environment) arrayShard() (Shard, error) {
	number := func(name string, unset int) int {
		if value, err := parseNumber(getenv.value("SLURM_ARRAY_TASK_" + name)); err == nil {
			return value
		}
		return unset
	}
	id, count, first, stride := number("ID", -1), number("COUNT", 0), number("MIN", 0), max(number("STEP", 1), 1)
	if id < 0 || count == 0 {
		return Shard{}, errors.New("this is no job array; use sbatch --array, or give the part as in --shard=0/8")
	}
	last := first + (count-1)*stride
	if number("MAX", last) != last || id < first || id > last || (id-first)%stride != 0 {
		return Shard{}, fmt.Errorf("the job array's indices are not evenly spaced, so %d has no place among them; give --shard=I/N", id)
	}
	return Shard{(id - first) / stride, count}, nil
}
