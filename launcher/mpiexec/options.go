package mpiexec

// This file is the table of options, which also gives the help.

import (
	"fmt"
	"strings"
)

type option struct {
	names, value, help string
	take               func(l *commandLine, value string) error
}

const nameAndValue = "NAME VALUE"

func programOptions() []option {
	return []option{
		{"n np c", "N", "ranks", func(l *commandLine, v string) error { return parseCount(v, &l.current().ranks) }},
		{"host H", "HOST[:SLOTS],...", "hosts, filled slot by slot and then again from the first",
			func(l *commandLine, v string) error { return l.addHosts(&l.current().hosts, v) }},
		{"wdir wd", "DIR", "working directory", always(func(l *commandLine, v string) { l.current().dir = v })},
		{"path", "DIR[:DIR]...", "where to look for the program first", always(func(l *commandLine, v string) { l.current().search = v })},
		{"env", nameAndValue, "a variable", func(l *commandLine, v string) error { return addSetting(&l.current().settings, v) }},
		{"x", "NAME[=VALUE]", "the same", func(l *commandLine, v string) error { return addSetting(&l.current().settings, v) }},
	}
}

func jobOptions() []option {
	return []option{
		{"ppn perhost npernode N", "N", "ranks on each node", func(l *commandLine, v string) error { return parseCount(v, &l.mapping.perNode) }},
		{"pernode", "", "one rank on each node", always(func(l *commandLine, _ string) { l.mapping.perNode, l.mapping.asOpenMPI = 1, true })},
		{"npersocket", "N", "ranks on each socket", func(l *commandLine, v string) error { return l.mapping.mapBy("ppr:"+v+":socket", &l.oversubscribe) }},
		{"hosts", "HOST[:SLOTS],...", "hosts", func(l *commandLine, v string) error { l.hosts = nil; return l.addHosts(&l.hosts, v) }},
		{"hostfile machinefile f", "FILE", "lines of HOST, HOST:SLOTS or HOST slots=SLOTS", (*commandLine).readHostFile},
		{"rankfile rf", "FILE", "lines of rank N=HOST slot=[SOCKET:]CORES", (*commandLine).readRankFile},
		{"map-by", "UNIT|ppr:N:UNIT", "slot, node, socket, numa, l3cache, core or hwthread; then :PE=N or :OVERSUBSCRIBE",
			func(l *commandLine, v string) error { return l.mapping.mapBy(v, &l.oversubscribe) }},
		{"bind-to", "UNIT", "none, hwthread, core, l3cache, numa or socket", func(l *commandLine, v string) error { return l.mapping.bindTo(v) }},
		{"use-hwthread-cpus", "", "count hardware threads as slots and for PE=N",
			always(func(l *commandLine, _ string) { l.mapping.threadsAreCPUs, l.mapping.asOpenMPI = true, true })},
		{"oversubscribe O", "", "share CPUs if there are too few", always(func(l *commandLine, _ string) { l.oversubscribe = true })},
		{"genv", nameAndValue, "a variable", func(l *commandLine, v string) error { return addSetting(&l.settings, v) }},
		{"mca gmca", nameAndValue, "the variable OMPI_MCA_NAME", func(l *commandLine, v string) error { return addSetting(&l.settings, "OMPI_MCA_"+v) }},
		{"timeout", "SECONDS", "end the ranks after so long", (*commandLine).setTimeout},
		{"l prepend-rank tag-output", "", "label output with the rank", always(func(l *commandLine, _ string) { l.label = true })},
		{"output-filename", "DIR[:nocopy]", "copy output to DIR/1/rank.N/stdout and stderr",
			always(func(l *commandLine, v string) { l.outputDir, l.onlyToFiles = strings.CutSuffix(v, ":nocopy") })},
		{"report-bindings", "", "have each rank print its mask", always(func(l *commandLine, _ string) { l.reportBindings = true })},
		{"display-map", "", "print each rank's node and CPUs first", always(func(l *commandLine, _ string) { l.displayMap = true })},
		{"dry-run", "", "show the placement and run nothing", always(func(l *commandLine, _ string) { l.dryRun = true })},
		{"configfile app", "FILE", "one program with its options on each line", (*commandLine).readConfigFile},
		{"bootstrap launcher", "NAME", "has no effect: glaunch starts the ranks itself", always(func(*commandLine, string) {})},
		{"allow-run-as-root genvall envall", "", "has no effect: glaunch does so anyway", always(func(*commandLine, string) {})},
		{"help h", "", "print this", always(func(l *commandLine, _ string) { l.help = true })},
		{"version V", "", "print glaunch's version", always(func(l *commandLine, _ string) { l.version = true })},
	}
}

func options() []option { return append(programOptions(), jobOptions()...) }

func always(take func(*commandLine, string)) func(*commandLine, string) error {
	return func(l *commandLine, value string) error {
		take(l, value)
		return nil
	}
}

func usage() string {
	return "usage: glaunch-mpiexec [OPTION]... PROGRAM [ARGUMENT]... [: [OPTION]... PROGRAM [ARGUMENT]...]...\n\n" +
		"Options take one dash or two. These apply to the program that follows them:\n" + describe(programOptions()) +
		"These apply to all programs:\n" + describe(jobOptions())
}

func describe(options []option) string {
	var help strings.Builder
	for _, o := range options {
		fmt.Fprintf(&help, "  %-39s %s\n", "-"+strings.ReplaceAll(o.names, " ", ", -")+" "+o.value, o.help)
	}
	return help.String()
}
