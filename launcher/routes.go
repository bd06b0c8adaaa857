package launcher

// This file decides where each task's streams go, from -i, -o, -e and --pty.

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	share "glaunch/launcher/internal/node"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/streams"
)

const (
	toStdout = iota
	toStderr
	everyRank = -1
	noRank    = -2
)

// route is one stream of one component.
type route struct {
	rank    int    // whose stream the launcher relays: one rank, everyRank or noRank
	index   int    // the launcher's destination
	pattern string // if not empty, the nodes open files instead
}

type componentRoutes struct {
	input, output, error route
	append               bool
}

type routes struct {
	components   []componentRoutes
	destinations []io.Writer
	opened       map[string]int // the launcher's files, as positions in destinations
	files        []io.Closer
	input        *os.File // what the launcher relays to the tasks, or nil
	terminal     *terminal
	names        streams.Names
}

func (s *step) route() (*routes, error) {
	r := &routes{destinations: []io.Writer{toStdout: s.stdout, toStderr: s.stderr}}
	if fd := s.invocation.Step.Terminal; fd != nil {
		if r.terminal = openTerminal(*fd); r.terminal == nil {
			s.console.error("--pty needs a terminal on descriptor " + strconv.Itoa(*fd) + ", so the step runs without one")
		}
	}
	for index := range s.invocation.Components {
		routed, err := s.routeComponent(r, &s.invocation.Components[index])
		if err != nil {
			return r, err
		}
		r.components = append(r.components, routed)
	}
	return r, nil
}

func (s *step) routeComponent(r *routes, component *options.Component) (routed componentRoutes, err error) {
	if r.terminal != nil {
		r.input = r.terminal.file
		return routed, nil // every stream is rank 0's alone
	}
	if component.Input+component.Output+component.Error != "" {
		r.names = s.launcher.fileNames(s.booking.StepID)
	}
	routed.append = component.Append
	if routed.input, err = s.routeInput(r, component.Input); err != nil {
		return routed, err
	}
	if routed.output, err = s.routeOutput(r, component, component.Output, toStdout); err != nil {
		return routed, err
	}
	routed.error, err = s.routeOutput(r, component, cmp.Or(component.Error, component.Output), toStderr)
	return routed, err
}

// classify reads the values that name no file of the launcher's.
func (s *step) classify(value string) (found route, isFile bool) {
	if value == "" || value == "all" || value == "-" {
		return route{rank: everyRank}, false
	}
	if value == "none" {
		return route{rank: noRank}, false
	}
	if rank, err := strconv.ParseUint(value, 10, 31); err == nil && int(rank) < s.booking.Plan.Tasks {
		return route{rank: int(rank)}, false
	}
	if streams.PerTask(value) {
		return route{pattern: value}, false
	}
	return route{rank: everyRank}, true
}

func (s *step) routeInput(r *routes, value string) (route, error) {
	found, isFile := s.classify(value)
	switch {
	case found.rank == noRank || found.pattern != "":
	case isFile:
		return found, s.openInput(r, streams.Expand(value, r.names))
	case r.input != nil && r.input != s.stdin:
		return found, errTwoInputs()
	case s.stdin == nil || isNull(s.stdin):
		found.rank = noRank
	default:
		r.input = s.stdin
	}
	return found, nil
}

func errTwoInputs() error {
	return errors.New("the parts of a step can share one input only; give the others -i none, or a name with %t")
}

func (s *step) openInput(r *routes, path string) error {
	if r.input != nil {
		if r.input.Name() != path {
			return errTwoInputs()
		}
		return nil
	}
	file, err := unlessEnded(s, func() (*os.File, error) { return os.Open(path) })
	if err != nil {
		return fmt.Errorf("cannot read the input file: %w", err)
	}
	r.input, r.files = file, append(r.files, file)
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return fmt.Errorf("the input file %q is a folder", path)
	}
	return nil
}

func (s *step) routeOutput(r *routes, component *options.Component, value string, standard int) (route, error) {
	found, isFile := s.classify(value)
	if found.index = standard; !isFile {
		return found, nil
	}
	path := streams.Expand(value, r.names)
	if index, known := r.opened[filepath.Clean(path)]; known {
		found.index = index
		return found, nil
	}
	target := streams.Target{Path: path, Append: component.Append}
	file, err := unlessEnded(s, func() (*streams.File, error) { return streams.Create(target) })
	if err != nil {
		return found, err
	}
	if r.opened == nil {
		r.opened = map[string]int{}
	}
	found.index, r.opened[filepath.Clean(path)] = len(r.destinations), len(r.destinations)
	r.destinations, r.files = append(r.destinations, file), append(r.files, file)
	return found, nil
}

func (l *launcher) fileNames(stepID int) streams.Names {
	job := l.job.ID
	return streams.Names{
		Job: job, Step: stepID, UniqueJob: cmp.Or(os.Getenv("SLURM_JOB_SLUID"), job),
		ArrayJob: cmp.Or(os.Getenv("SLURM_ARRAY_JOB_ID"), job), ArrayIndex: cmp.Or(os.Getenv("SLURM_ARRAY_TASK_ID"), "0"),
		Restarts: cmp.Or(os.Getenv("SLURM_RESTART_COUNT"), "0"),
		JobName:  cmp.Or(os.Getenv("SLURM_JOB_NAME"), l.invocation.Step.Name, "glaunch"),
		User:     cmp.Or(os.Getenv("SLURM_JOB_USER"), os.Getenv("USER"), os.Getenv("LOGNAME"), strconv.Itoa(os.Getuid())),
	}
}

// connect fills in the streams of a node's tasks.
func (r *routes) connect(spec *share.Spec, nodeIndex int) {
	files := nodeFiles{spec: spec, names: r.names}
	files.names.Node, files.names.NodeIndex = spec.Node, nodeIndex
	for index := range spec.Tasks {
		task := &spec.Tasks[index]
		routed := &r.components[task.Program]
		if routed.input.pattern != "" {
			task.Input.Path = files.path(task, routed.input.pattern)
		}
		task.Input.Relayed = routed.input.relays(task.Rank)
		task.Output, task.Error = files.sink(task, routed, routed.output), files.sink(task, routed, routed.error)
	}
}

func (r route) relays(rank int) bool {
	return r.pattern == "" && (r.rank == everyRank || r.rank == rank)
}

// nodeFiles gathers the files that one node opens, each once.
type nodeFiles struct {
	spec  *share.Spec
	names streams.Names
	known map[string]int
}

func (f *nodeFiles) path(task *share.Task, pattern string) string {
	f.names.Rank = task.Rank
	return within(f.spec.Programs[task.Program].Dir, streams.Expand(pattern, f.names))
}

func (f *nodeFiles) sink(task *share.Task, routed *componentRoutes, stream route) share.Sink {
	if stream.relays(task.Rank) {
		return share.Sink{Kind: share.ToLauncher, Index: stream.index}
	}
	if stream.pattern == "" {
		return share.Sink{}
	}
	path := f.path(task, stream.pattern)
	if _, known := f.known[path]; !known {
		if f.known == nil {
			f.known = map[string]int{}
		}
		f.known[path] = len(f.spec.Files)
		f.spec.Files = append(f.spec.Files, streams.Target{Path: path, Append: routed.append})
	}
	return share.Sink{Kind: share.ToNodeFile, Index: f.known[path]}
}

func (r *routes) close() (err error) {
	for _, file := range r.files {
		err = errors.Join(err, file.Close())
	}
	return err
}
