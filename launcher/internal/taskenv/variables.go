package taskenv

import (
	"slices"
	"strconv"
	"strings"

	"glaunch/engine"
)

// longestList bounds a variable that grows with the tasks. The kernel refuses
// to start a program with one of 128 KiB, and copies each for every task.
const longestList = 64 << 10

// variables are NAME=value entries, and bare names that unset.
type variables []string

func (v *variables) set(name, value string) { *v = append(*v, name+"="+value) }

func (v *variables) setNumber(name string, value int) { v.set(name, strconv.Itoa(value)) }

func (v *variables) unset(names ...string) { *v = append(*v, names...) }

func (v *variables) setUnlessHuge(name, value string) {
	if len(value) > longestList {
		v.unset(name)
		return
	}
	v.set(name, value)
}

func nameOf(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}

// overlay returns base with the later entries applied in order. It reuses their storage.
func overlay(base, later []string) []string {
	replaced := make(map[string]bool, len(later))
	kept := len(later)
	for _, entry := range slices.Backward(later) {
		name := nameOf(entry)
		if !replaced[name] && name != entry {
			kept--
			later[kept] = entry
		}
		replaced[name] = true
	}
	merged := make([]string, 0, len(base)+len(later)-kept)
	for _, entry := range base {
		if !replaced[nameOf(entry)] {
			merged = append(merged, entry)
		}
	}
	return append(merged, later[kept:]...)
}

// joinTasks lists something of each task, and stops once the list is too long to be used.
func joinTasks(tasks []engine.Task, item func(*engine.Task) string) string {
	var list strings.Builder
	for at := 0; at < len(tasks) && list.Len() <= longestList; at++ {
		if at > 0 {
			list.WriteByte(',')
		}
		list.WriteString(item(&tasks[at]))
	}
	return list.String()
}

// runLengths writes counts as Slurm does: 2, 2, 2, 1 is "2(x3),1".
func runLengths(counts []int) string {
	var runs []string
	for len(counts) > 0 {
		run := 1
		for run < len(counts) && counts[run] == counts[0] {
			run++
		}
		text := strconv.Itoa(counts[0])
		if run > 1 {
			text += "(x" + strconv.Itoa(run) + ")"
		}
		runs, counts = append(runs, text), counts[run:]
	}
	return strings.Join(runs, ",")
}
