package engine

// This file spells requests and nodes for messages.

import (
	"fmt"
	"strconv"
	"strings"

	"glaunch/engine/hostlist"
)

// An option is a count with what it takes to quote it.
type option struct {
	name      string // the long one
	count     Count
	spellings []Spelling
}

func (r *Request) option(name string, count Count) option { return option{name, count, r.Spellings} }

func (o option) String() string {
	plain := "--" + o.name + "="
	switch o.name {
	case "nodes":
		plain = "-N "
	case "ntasks":
		plain = "-n "
	case "cpus-per-task":
		plain = "-c "
	case "gpus":
		plain = "-G "
	}
	plain += strconv.Itoa(o.count.Value)
	if o.count.Inherited() {
		return plain + " (from " + o.count.Variable + ")"
	}
	return asTyped(o.spellings, o.name, plain)
}

func asTyped(spellings []Spelling, name, otherwise string) string {
	for _, spelling := range spellings {
		if spelling.Option == name {
			return spelling.Text
		}
	}
	return otherwise
}

func (r *Request) countOptions() [14]option {
	return [...]option{
		r.option("nodes", r.MinNodes), r.option("ntasks", r.Tasks), r.option("cpus-per-task", r.CPUsPerTask),
		r.option("ntasks-per-node", r.TasksPerNode), r.option("ntasks-per-socket", r.TasksPerSocket), r.option("ntasks-per-core", r.TasksPerCore),
		r.option("sockets-per-node", r.SocketsPerNode), r.option("cores-per-socket", r.CoresPerSocket), r.option("threads-per-core", r.ThreadsPerCore),
		r.option("gpus", r.GPUs.Total), r.option("gpus-per-node", r.GPUs.PerNode), r.option("gpus-per-task", r.GPUs.PerTask),
		r.option("ntasks-per-gpu", r.GPUs.TasksPerGPU), r.option("cpus-per-gpu", r.GPUs.CPUsPerGPU),
	}
}

// spelled returns the request's counts as options, saying which were inherited.
func (d *demand) spelled() string {
	var words []string
	for _, option := range d.countOptions() {
		isJobsOnlyNode := option.name == "nodes" && option.count.Inherited() && len(d.job.Nodes) == 1
		if option.count.Given() && !isJobsOnlyNode {
			words = appendNew(words, option.String()) // -B and --tres-per-task each give several counts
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
