package process

// This file lists a few processes' descendants. Were each of a thousand launchers to go through all of /proc, the cost would grow with the square.

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// mostThreadsBelow is where a scan becomes the cheaper way, since the kernel lists children by thread.
const mostThreadsBelow = 256

// ScanBelow is Scan for samples of processes that are among roots or descend from them. It may miss one that is just changing its parent.
func ScanBelow(roots []int, wanted func(step StepKey, rank int) bool) (found []Process, err error) {
	threads := 0
	for queue := slices.Compact(slices.Sorted(slices.Values(roots))); len(queue) > 0; queue = queue[1:] {
		process, alive := read(queue[0])
		if !alive {
			continue
		}
		threads += process.Threads
		if threads+len(queue) > mostThreadsBelow {
			return Scan(wanted)
		}
		children, listed := process.children()
		if !listed && process.alive() { // a kernel can be built without these lists
			return Scan(wanted)
		}
		queue = append(queue, children...)
		if tag, _ := tagOf(process.PID); tag != 0 && wanted(tag.step(), tag.rank()) {
			process.Step, process.Rank = tag.step(), tag.rank()
			found = append(found, process)
		}
	}
	return found, nil
}

func (p Process) children() (pids []int, listed bool) {
	threads := []int{p.PID}
	if p.Threads > 1 {
		threads, _ = idsIn("/proc/" + strconv.Itoa(p.PID) + "/task") // it may have ended
	}
	for _, thread := range threads {
		own, err := childrenOf(p.PID, thread)
		pids, listed = append(pids, own...), listed || err == nil
	}
	return pids, listed
}

func childrenOf(pid, thread int) (pids []int, err error) {
	list, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/task/" + strconv.Itoa(thread) + "/children")
	for word := range strings.FieldsSeq(string(list)) {
		if child, err := strconv.Atoi(word); err == nil {
			pids = append(pids, child)
		}
	}
	return pids, err
}
