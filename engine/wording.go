package engine

// This file spells requests and nodes for messages.

import (
	"fmt"
	"strconv"
	"strings"

	"glaunch/engine/hostlist"
)

// An option is a count with its spelling, up to the value.
type option struct {
	spelling string
	count    Count
}

func (o option) String() string {
	if o.count.Inherited() {
		return fmt.Sprintf("%s%d (from %s)", o.spelling, o.count.Value, o.count.Variable)
	}
	return o.spelling + strconv.Itoa(o.count.Value)
}

func (d *demand) countOptions() [14]option {
	return [...]option{
		{"-N ", d.MinNodes}, {"-n ", d.Tasks}, {"-c ", d.CPUsPerTask},
		{"--ntasks-per-node=", d.TasksPerNode}, {"--ntasks-per-socket=", d.TasksPerSocket}, {"--ntasks-per-core=", d.TasksPerCore},
		{"--sockets-per-node=", d.SocketsPerNode}, {"--cores-per-socket=", d.CoresPerSocket}, {"--threads-per-core=", d.ThreadsPerCore},
		{"-G ", d.GPUs.Total}, {"--gpus-per-node=", d.GPUs.PerNode}, {"--gpus-per-task=", d.GPUs.PerTask},
		{"--ntasks-per-gpu=", d.GPUs.TasksPerGPU}, {"--cpus-per-gpu=", d.GPUs.CPUsPerGPU},
	}
}

// spelled returns the request's counts as options, saying which were inherited.
func (d *demand) spelled() string {
	var words []string
	for position, option := range d.countOptions() {
		isJobsOnlyNode := position == 0 && option.count.Inherited() && len(d.job.Nodes) == 1
		if option.count.Given() && !isJobsOnlyNode {
			words = append(words, option.String())
		}
	}
	if len(words) == 0 {
		return "the step"
	}
	return strings.Join(words, " ")
}

// filters names the options that rule nodes out, as " after -x", or returns "".
func (d *demand) filters() string {
	var words []string
	if len(d.Excluded) > 0 {
		words = append(words, "-x")
	}
	if d.Relative != nil {
		words = append(words, "-r "+strconv.Itoa(*d.Relative))
	}
	if d.Feature != "" {
		words = append(words, fmt.Sprintf("-C %.64q", d.Feature))
	}
	if d.job.isHeterogeneous() {
		words = append(words, "the choice of a heterogeneous group")
	}
	if len(words) == 0 {
		return ""
	}
	return " after " + strings.Join(words, " and ")
}

func (d *demand) jobNodeList() string {
	names := make([]string, len(d.job.Nodes))
	for index := range names {
		names[index] = d.job.Nodes[index].Name
	}
	return shortList(names)
}

func shortList(names []string) string {
	const longest = 120
	if list := hostlist.Compress(names); len(list) <= longest {
		return list
	}
	return fmt.Sprintf("%s and %d more", names[0], len(names)-1)
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(count) + " " + noun + "s"
}
