package options

import (
	"errors"
	"strings"

	"glaunch/engine"
)

// readGPUs reads how many GPUs the step takes, and how tasks are bound to them.
func (r *reader) readGPUs() {
	r.keepGPUsOfGres()
	r.settleGPUCounts()
	request := &r.component.Request.GPUs
	request.Total = r.gpuCount(optGPUs, "gpus")
	request.PerTask = r.gpuCount(optGPUsPerTask, "gpus-per-task")
	request.PerNode = r.gpuCount(optGPUsPerNode, "gpus-per-node")
	if r.has(optGres) {
		request.PerNode = r.gpuCount(optGres, "gpus-per-node")
	}
	request.TasksPerGPU = r.count(optTasksPerGPU, "ntasks-per-gpu")
	if request.None {
		*request = engine.GPURequest{None: true}
	}
	r.readGresFlags()
	r.readGPUBinding()
}

// settleGPUCounts lets the command line's counts replace inherited ones.
func (r *reader) settleGPUCounts() {
	typedOf := func(id id) bool { return r.get(id).onCommandLine() }
	r.either(optGres, optGPUsPerNode)
	switch {
	case typedOf(optGPUs) || typedOf(optGres) || typedOf(optGPUsPerNode):
		r.dropInherited(optGPUs, optGres, optGPUsPerNode) // a count per task stays in force, as in srun
	case typedOf(optGPUsPerTask):
		r.dropInherited(optGPUs, optGres) // the tasks still choose among an inherited count per node, as in srun
	}
	r.either(optGPUsPerTask, optTasksPerGPU)
	r.either(optTasksPerNode, optTasksPerGPU)
	r.either(optGPUsPerSocket, optTasksPerGPU)
	if typedOf(optTresPerTask) {
		r.either(optTresPerTask, optTasksPerGPU)
	}
}

// gpuCount reads one count. An inherited type is left out: it is the site's name for GPUs that the job already has.
func (r *reader) gpuCount(id id, name string) engine.Count {
	s, request := r.get(id), &r.component.Request.GPUs
	if !s.given() {
		return engine.Count{}
	}
	gpus := valueOf(r, id, parseGPUCounts)
	if gpus.count == 0 {
		request.None = request.None || s.origin >= r.get(optGPUsPerTask).origin
		return engine.Count{}
	}
	if s.onCommandLine() && gpus.model != "" {
		if gpus.mixed || request.Type != "" && request.Type != gpus.model {
			r.invocation.needSlurm(s.name() + " with several types of GPU needs Slurm's daemons")
		}
		request.Type = gpus.model
	}
	r.noteSpelling(name, s)
	return engine.Count{Value: gpus.count, Variable: s.variable}
}

type gpuCounts struct {
	count int
	model string
	mixed bool // of several models
}

// parseGPUCounts reads a list of [TYPE:]N.
func parseGPUCounts(text string) (gpus gpuCounts, err error) {
	for item := range strings.SplitSeq(text, ",") {
		colon := strings.LastIndexByte(item, ':')
		count, err := parseNumber(item[colon+1:])
		if err != nil || gpus.count+count > engine.MaxTasks {
			return gpus, errors.New("give a number of GPUs, with or without a type, such as 2 or a100:2")
		}
		gpus.count += count
		if model := strings.TrimPrefix(item[:max(colon, 0)], "gpu:"); model != "" && model != "gpu" {
			gpus.mixed = gpus.mixed || gpus.model != "" && gpus.model != model
			gpus.model = model
		}
	}
	return gpus, nil
}

// keepGPUsOfGres rewrites --gres as the [TYPE:]N of its GPUs. Other resources are Slurm's to count.
func (r *reader) keepGPUsOfGres() {
	s := r.get(optGres)
	if !s.given() {
		return
	}
	var gpus []string
	for item := range strings.SplitSeq(s.text, ",") {
		if count, isGPU := cutGPUName(item); isGPU {
			gpus = append(gpus, withCount(count))
		} else if strings.EqualFold(item, "none") {
			gpus = append(gpus, "0")
		} else {
			r.noteOtherResource(s, item)
		}
	}
	r.drop(optGres)
	s.written, s.text = s.text, strings.Join(gpus, ",")
	if s.text != "" {
		r.settings = append(r.settings, s)
	}
}

// cutGPUName returns what follows "gpu", "gres/gpu" or "gres:gpu" and a separator.
func cutGPUName(item string) (rest string, isGPU bool) {
	item = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(item), "gres/"), "gres:")
	rest, isGPU = strings.CutPrefix(item, "gpu")
	if !isGPU || rest == "" {
		return "", isGPU
	}
	return rest[1:], rest[0] == ':' || rest[0] == '='
}

// withCount completes "" and "a100" with the count of one that they stand for. A type may start
// with a digit, as in 1g.5gb, but what starts like a number and has no letter is a bad count.
func withCount(gpus string) string {
	gpus = strings.Replace(gpus, "=", ":", 1)
	switch {
	case gpus == "":
		return "1"
	case strings.Contains(gpus, ":") || strings.Trim(gpus, "0123456789+-.") == "":
		return gpus
	}
	return gpus + ":1"
}

func (r *reader) noteOtherResource(s setting, item string) {
	if item != "" && !strings.HasSuffix(item, ":0") {
		r.invocation.needSlurm(s.String() + " needs Slurm's daemons for what is not a GPU")
		words := strings.Split(strings.ReplaceAll(strings.TrimPrefix(strings.TrimPrefix(item, "gres/"), "gres:"), "=", ":"), ":")
		count := max(engine.ParseGRESCount(words[len(words)-1]), 1)
		r.component.Request.GRES = r.component.Request.GRES.Plus(engine.GRES{{Name: words[0], Count: count}})
	}
}

func (r *reader) readGresFlags() {
	s := r.get(optGresFlags)
	for flag := range strings.SplitSeq(strings.ToLower(s.text), ",") {
		switch flag {
		case "enforce-binding", "disable-binding":
			r.component.Request.GPUs.EnforceBinding = flag == "enforce-binding"
		case "", "allow-task-sharing", "one-task-per-sharing", "multiple-tasks-per-sharing":
		default:
			r.check(s, s.option.unknownWord(flag))
		}
	}
}
