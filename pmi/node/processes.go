package node

// This file looks at a task's processes, to tell which of them is the MPI program.

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"glaunch/pmi/internal/loopback"
)

func children(pid int) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, path := range lists {
		list, _ := os.ReadFile(path)
		for word := range strings.FieldsSeq(string(list)) {
			child, _ := strconv.Atoi(word)
			pids = append(pids, child)
		}
	}
	return pids
}

// isSameCaller tells whether the process that made one connection has made the next too, as MPICH does for
// each session. Its children may have inherited the first, so that is the first holder from the task down.
func isSameCaller(task int, first, next *loopback.Conn) bool {
	firstSocket, nextSocket := first.PeerSocket(), next.PeerSocket()
	for queue := []int{task}; len(queue) > 0; queue = append(queue[1:], children(queue[0])...) {
		files := openFiles(queue[0])
		if slices.Contains(files, firstSocket) {
			return slices.Contains(files, nextSocket)
		}
	}
	return false
}

func openFiles(pid int) (names []string) {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, link := range links {
		name, _ := os.Readlink(link)
		names = append(names, name)
	}
	return names
}
