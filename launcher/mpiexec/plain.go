package mpiexec

// This file translates the options that glaunch has words for. Such ranks take whichever cores are free.

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// maxListedRanks is how many host names fit in one argument.
const maxListedRanks = 10_000

func errTooManyListed() error {
	return fmt.Errorf("a host list can place %d ranks at most; use -ppn alone, or glaunch's -w", maxListedRanks)
}

func (l *commandLine) plainStep(sharing string) ([]string, error) {
	var components [][]string
	nextSlot := 0 // a program without hosts of its own goes on where the one before it stopped
	for _, p := range l.programs {
		var where []string
		var err error
		switch {
		case len(p.hosts) > 0:
			where, _, err = l.onHosts(p.hosts, 0, p.ranks)
		case len(l.hosts) > 0:
			where, nextSlot, err = l.onHosts(l.hosts, nextSlot, p.ranks)
		default:
			where = l.anywhere(p.ranks)
		}
		if err != nil {
			return nil, err
		}
		components = append(components, l.component(p, append(where, sharing), cmp.Or(l.mapping.cpuList, l.mapping.binding.cpuBind())))
	}
	return joined(components), nil
}

func joined(components [][]string) (step []string) {
	for _, component := range components {
		step = append(append(step, component...), ":")
	}
	return step[:len(step)-1]
}

// anywhere fills one node before the next, where srun would spread over the whole job.
func (l *commandLine) anywhere(ranks int) (args []string) {
	order, perNode := "block", l.mapping.perNode
	if ranks > 0 {
		order, args = "block,pack", []string{fmt.Sprint("--ntasks=", ranks)}
	}
	if l.mapping.byNode {
		order = "cyclic"
	}
	if perNode > 0 {
		args = append(args, fmt.Sprint("--ntasks-per-node=", perNode))
	}
	if perNode > 0 && ranks > 0 {
		args = append(args, fmt.Sprint("--nodes=", (ranks+perNode-1)/perNode))
	}
	return append(args, "--distribution="+order)
}

func (l *commandLine) onHosts(hosts []host, first, ranks int) (args []string, next int, err error) {
	counts, total := make([]int, len(hosts)), 0
	for i, h := range hosts {
		counts[i] = cmp.Or(l.mapping.perNode, h.slots, 1)
		total += counts[i]
	}
	if max(total, ranks) > maxListedRanks {
		return nil, 0, errTooManyListed()
	}
	slots, names := deal(counts, total, l.mapping.byNode), make([]string, cmp.Or(ranks, total))
	for rank := range names {
		names[rank] = hosts[slots[(first+rank)%total]].name
	}
	return listed(names), first + len(names), nil
}

// deal gives each of so many ranks the index of a count: all of one before the next, or one of each in turn.
func deal(counts []int, ranks int, inTurn bool) (indexes []int) {
	open := make([]int, len(counts))
	for i := range open {
		open[i] = i
	}
	for left := slices.Clone(counts); len(indexes) < ranks && len(open) > 0; {
		open = slices.DeleteFunc(open, func(i int) bool { return left[i] == 0 })
		for _, i := range open {
			taken := min(left[i], ranks-len(indexes))
			if inTurn {
				taken = min(taken, 1)
			}
			indexes, left[i] = append(indexes, slices.Repeat([]int{i}, taken)...), left[i]-taken
		}
	}
	return indexes
}

func listed(hostOfRank []string) []string {
	return []string{fmt.Sprint("--ntasks=", len(hostOfRank)), "--distribution=arbitrary", "--nodelist=" + strings.Join(hostOfRank, ",")}
}

// component completes the arguments for a program's ranks.
func (l *commandLine) component(p *program, args []string, cpuBind string) []string {
	args = append(args, "--input="+l.input, "--export="+cmp.Or(p.inherited, l.inherited))
	isFirst := p == l.programs[0]
	if l.reportBindings {
		cpuBind = strings.TrimSuffix("verbose,"+cpuBind, ",")
	}
	for _, o := range []struct {
		wanted bool
		text   string
	}{
		{cpuBind != "", "--cpu-bind=" + cpuBind},
		{l.mapping.width > 0, fmt.Sprint("--cpus-per-task=", l.mapping.width)},
		{l.gpus > 0, fmt.Sprint("--gpus-per-task=", l.gpus)},
		{l.memoryBind != "", "--mem-bind=" + l.memoryBind},
		{l.excluded != "" && !slices.Contains(args, "--distribution=arbitrary"), "--exclude=" + l.excluded},
		{l.outputFile != "", "--output=" + l.outputFile},
		{l.errorFile != "" || l.outputFile != "" && !l.mergesErrors, "--error=" + cmp.Or(l.errorFile, "all")},
		{l.survives && isFirst, "--kill-on-bad-exit=0"},
		{l.verbosity != "" && isFirst, l.verbosity},
		{p.dir != "", "--chdir=" + p.dir},
		{l.label || l.outputDir != "", "--label"},
		{l.seconds > 0 && isFirst, fmt.Sprintf("--time=%d:%02d", l.seconds/60, l.seconds%60)},
	} {
		if o.wanted {
			args = append(args, o.text)
		}
	}
	// Values go through env because --export cannot hold a comma. env takes any word with = for a setting.
	find := func(name string) string { return name }
	if cmp.Or(p.inherited, l.inherited) != "ALL" { // the ranks may have no PATH
		find = func(name string) string { return findIn(l.env.Get("PATH"), name) }
	}
	path := find(findIn(p.search, p.command[0]))
	if settings := slices.Concat(l.settings, p.settings); len(settings) > 0 {
		args = slices.Concat(args, []string{find("env")}, settings)
		if strings.Contains(path, "=") {
			args = append(args, find("nice"), "-n", "0")
		}
	}
	return slices.Concat(args, []string{path}, p.command[1:])
}

// findIn leaves a name as it is unless one of the folders has that program.
func findIn(folders, name string) string {
	for _, dir := range filepath.SplitList(folders) {
		path, _ := filepath.Abs(filepath.Join(dir, name))
		if _, err := exec.LookPath(path); err == nil && !strings.Contains(name, "/") {
			return path
		}
	}
	return name
}
