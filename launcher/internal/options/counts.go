package options

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"glaunch/engine"
)

// readCounts reads how many tasks, nodes and CPUs the step asks for.
func (r *reader) readCounts() {
	request := &r.component.Request
	r.either(optCPUsPerTask, optCPUsPerGPU)
	request.Tasks = r.count(optTasks, "ntasks")
	request.CPUsPerTask = r.count(optCPUsPerTask, "cpus-per-task")
	request.GPUs.CPUsPerGPU = r.count(optCPUsPerGPU, "cpus-per-gpu")
	request.TasksPerNode = r.count(optTasksPerNode, "ntasks-per-node")
	request.TasksPerSocket = r.count(optTasksPerSocket, "ntasks-per-socket")
	request.TasksPerCore = r.count(optTasksPerCore, "ntasks-per-core")
	request.SocketsPerNode = r.count(optSocketsPerNode, "sockets-per-node")
	request.CoresPerSocket = r.count(optCoresPerSocket, "cores-per-socket")
	request.ThreadsPerCore = r.count(optThreadsPerCore, "threads-per-core")
	r.readNodeShape()
	r.readNodeCount()
	r.exportPerTask()
}

// count reads a positive number. An inherited zero is how Slurm spells "not given".
func (r *reader) count(id id, name string) engine.Count {
	s := r.get(id)
	if !s.given() || s.origin == inherited && s.text == "0" {
		return engine.Count{}
	}
	r.noteSpelling(name, s)
	return engine.Count{Value: valueOf(r, id, parseCount), Variable: s.variable}
}

// noteSpelling lets the engine's messages quote an option in the words that gave it.
func (r *reader) noteSpelling(name string, s setting) {
	if request := &r.component.Request; s.onCommandLine() {
		request.Spellings = append(request.Spellings, engine.Spelling{Option: name, Text: s.String()})
	}
}

func parseCount(text string) (int, error) {
	count, err := parsePositive(text)
	if count > engine.MaxTasks {
		return 0, fmt.Errorf("glaunch's limit is %d", engine.MaxTasks)
	}
	return count, err
}

func (r *reader) readNodeCount() {
	span := valueOf(r, optNodes, parseNodeRange)
	if span.least > 0 {
		r.component.Request.MinNodes = engine.Count{Value: span.least, Variable: r.get(optNodes).variable}
		r.component.Request.MaxNodes = span.most
		r.noteSpelling("nodes", r.get(optNodes))
	}
	r.checkSegment()
}

type nodeRange struct{ least, most int }

// parseNodeRange reads N or MIN-MAX. Of a choice of sizes, "2,4,8" or "2-8:2", a step takes the first.
func parseNodeRange(text string) (nodeRange, error) {
	if strings.ContainsAny(text, ",:") && strings.Trim(text, "0123456789,:-") == "" {
		text = text[:strings.IndexAny(text, ",:-")]
	}
	low, high, isRange := strings.Cut(text, "-")
	least, err := parseNodeCount(low)
	if err != nil || !isRange {
		return nodeRange{least: least}, err
	}
	most, err := parseNodeCount(high)
	if err == nil && most < least {
		err = errors.New("give the smaller count first")
	}
	return nodeRange{least, most}, err
}

func parseNodeCount(text string) (int, error) {
	digits, inUnits := strings.CutSuffix(strings.ToLower(text), "k")
	count, err := parseCount(digits)
	if err == nil && inUnits {
		return parseCount(strconv.Itoa(count * 1024))
	}
	return count, err
}

// readNodeShape reads -B, whose deepest field is also the binding unless one is named.
func (r *reader) readNodeShape() {
	s, request := r.get(optExtraNodeInfo), &r.component.Request
	if !s.given() {
		return
	}
	counts := [...]*engine.Count{&request.SocketsPerNode, &request.CoresPerSocket, &request.ThreadsPerCore}
	fields := strings.Split(s.text, ":")
	if len(fields) > len(counts) {
		r.check(s, errors.New("give SOCKETS[:CORES[:THREADS]], with * for any"))
		return
	}
	for at, field := range fields {
		if field != "*" && field != "" {
			span, err := parseNodeRange(field)
			r.check(s, err)
			*counts[at] = engine.Count{Value: span.least}
			r.noteSpelling([...]string{"sockets-per-node", "cores-per-socket", "threads-per-core"}[at], s)
		}
	}
	if request.CPUBind.Mode == engine.BindUnnamed {
		request.CPUBind.Mode = [...]engine.CPUBindMode{engine.BindSockets, engine.BindCores, engine.BindThreads}[len(fields)-1]
	}
}

// exportPerTask makes the variables for a task's CPUs and GPUs agree with what it got.
func (r *reader) exportPerTask() {
	var resources []string
	if cpus := r.component.Request.CPUsPerTask; cpus.Given() {
		r.export("SLURM_CPUS_PER_TASK", strconv.Itoa(cpus.Value))
		resources = append(resources, "cpu="+strconv.Itoa(cpus.Value))
	}
	if gpus := r.component.Request.GPUs; gpus.PerTask.Given() {
		name := strings.TrimSuffix("gres/gpu:"+gpus.Type, ":")
		resources = append(resources, name+"="+strconv.Itoa(gpus.PerTask.Value))
		if r.getenv.value("SLURM_GPUS_PER_TASK") != "" {
			r.export("SLURM_GPUS_PER_TASK", r.text(optGPUsPerTask))
		}
	}
	if len(resources) > 0 {
		r.export("SLURM_TRES_PER_TASK", strings.Join(resources, ","))
	}
}
