package probe

// This file runs the tools that turn memory into frames, and reads what they print.

import (
	"cmp"
	"encoding/json"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"glaunch/launcher/internal/sys/process"
)

const (
	corePath = "/proc/self/fd/3"
	// How much of a process's data a tool is given: gdb follows the loader's list of libraries, and py-spy the
	// interpreter's frames. eu-stack needs none.
	gdbData, pythonData = 32 << 20, 128 << 20
	deepestCalls        = "256"
)

// framesByThread has each thread's frames, outermost first.
type framesByThread map[int][]Frame

// run returns what a tool printed, even if it then failed: most fail on the last frame that they cannot follow.
func (t *tracer) run(core *os.File, args ...string) string {
	limit := time.Until(t.deadline)
	if limit <= 0 {
		return ""
	}
	// Neither may a tool fetch symbols from a server, nor load the job's own libraries.
	command := process.Command{Path: args[0], Args: args, Env: []string{"LC_ALL=C", "PATH=" + os.Getenv("PATH")}, Files: []int{process.Null, process.Null, process.Null}}
	if core != nil {
		command.Files = append(command.Files, int(core.Fd()))
	}
	printed, _ := t.supervisor.Output(command, limit)
	return string(printed)
}

func (t *tracer) runOnCore(m *memory, threads []thread, dataLimit uint64, args ...string) string {
	if dataLimit > 0 { // the copy counts against the job's memory
		t.largeCores <- struct{}{}
		defer func() { <-t.largeCores }()
	}
	if t.late() {
		return ""
	}
	core, err := m.writeCore(threads, dataLimit)
	if err != nil {
		t.note("cannot copy a rank's stack: " + err.Error())
		return ""
	}
	defer core.Close()
	return t.run(core, args...)
}

func (t *tracer) nativeFrames(m *memory, threads []thread) (found framesByThread) {
	if t.euStack != "" {
		found = parseEUStack(t.runOnCore(m, threads, 0, t.euStack, "--core="+corePath, "-i", "-m", "-s", "-n", deepestCalls))
	}
	if t.gdb != "" && len(found) == 0 {
		found = parseGDB(t.runOnCore(m, threads, gdbData, t.gdb, "-batch", "-nx", "-iex", "set auto-load off", "-iex", "set sysroot "+cmp.Or(m.root(), "/"),
			"-iex", "set print frame-arguments none", "-ex", "thread apply all bt "+deepestCalls, procPath(m.pid, "exe"), corePath))
	}
	return found
}

// pythonFrames lets py-spy read the live process. Under Yama only a task itself allows that, so its children need a core file.
func (t *tracer) pythonFrames(m *memory, threads []thread) framesByThread {
	found := parsePySpy(t.run(nil, t.pySpy, "dump", "--json", "--nonblocking", "--pid", strconv.Itoa(m.pid)), m.pid)
	if len(found) == 0 {
		found = parsePySpy(t.runOnCore(m, threads, pythonData, t.pySpy, "dump", "--json", "--core", corePath), m.pid)
	}
	return found
}

func (found framesByThread) outermostFirst() framesByThread {
	for _, frames := range found {
		slices.Reverse(frames)
	}
	return found
}

// parseEUStack reads "TID 7:", "#0  0x00007f01 poll - /lib/libc.so.6" and, under a frame, "    dir/file.c:29:10".
func parseEUStack(printed string) framesByThread {
	found, tid := framesByThread{}, 0
	for line := range strings.Lines(printed) {
		fields := strings.Fields(line)
		switch {
		case len(fields) == 2 && fields[0] == "TID":
			tid, _ = strconv.Atoi(strings.TrimSuffix(fields[1], ":"))
		case len(fields) >= 2 && line[0] == '#':
			function, module, _ := strings.Cut(" "+strings.Join(fields[2:], " "), " - ")
			function, _, _ = strings.Cut(strings.TrimSpace(function), "@") // the symbol's version
			found[tid] = append(found[tid], Frame{Function: function, Module: baseName(module)})
		case line[0] == ' ' && len(found[tid]) > 0:
			if parts := strings.Split(baseName(strings.TrimSpace(line)), ":"); len(parts) >= 2 {
				found[tid][len(found[tid])-1].Source = parts[0] + ":" + parts[1]
			}
		}
	}
	return found.outermostFirst()
}

// parseGDB reads "Thread 1 (LWP 7):" and "#1  0x00007f01 in f (a=...) at dir/file.c:29", or "... from /lib/libc.so.6".
func parseGDB(printed string) framesByThread {
	found, tid := framesByThread{}, 0
	for line := range strings.Lines(printed) {
		if _, rest, ok := strings.Cut(line, "LWP "); ok && strings.HasPrefix(line, "Thread ") {
			digits, _, _ := strings.Cut(rest, ")")
			tid, _ = strconv.Atoi(digits)
		} else if fields := strings.Fields(line); tid != 0 && line[0] == '#' && len(fields) > 1 {
			found[tid] = append(found[tid], gdbFrame(fields[1:]))
		}
	}
	return found.outermostFirst()
}

func gdbFrame(fields []string) (frame Frame) {
	if len(fields) > 2 && fields[1] == "in" {
		fields = fields[2:]
	}
	line := strings.Join(fields, " ")
	if at := strings.LastIndex(line, ") at "); at >= 0 {
		frame.Source = baseName(line[at+len(") at "):])
	} else if at := strings.LastIndex(line, ") from "); at >= 0 {
		frame.Module = baseName(line[at+len(") from "):])
	}
	if function, _, _ := strings.Cut(line, " ("); function != "??" {
		frame.Function = function
	}
	return frame
}

func parsePySpy(printed string, pid int) framesByThread {
	var threads []struct {
		Name   string `json:"thread_name"`
		ID     int    `json:"os_thread_id"`
		Frames []struct {
			Name, Filename string
			Line           int
		}
	}
	_ = json.Unmarshal([]byte(printed), &threads) // a failure gives no frames
	found := framesByThread{}
	for index, thread := range threads {
		// The id is unknown in a core, and another's in a container. The interpreter lists its first thread last.
		if thread.Name == "MainThread" || index == len(threads)-1 && found[pid] == nil {
			thread.ID = pid
		}
		for _, frame := range thread.Frames {
			found[thread.ID] = append(found[thread.ID], Frame{Function: frame.Name, Source: baseName(frame.Filename) + ":" + strconv.Itoa(frame.Line), Python: true})
		}
	}
	return found.outermostFirst()
}

func baseName(name string) string {
	if name == "" {
		return ""
	}
	return path.Base(name)
}
