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
		{"envlist", "NAME,...", "inherit only these variables", always(func(l *commandLine, v string) { l.current().inherited = v })},
		{"envnone", "", "inherit none", always(func(l *commandLine, _ string) { l.current().inherited = "NONE" })},
		{"x", "NAME[=VALUE]", "a variable", func(l *commandLine, v string) error { return addSetting(&l.current().settings, v) }},
	}
}

func jobOptions() []option {
	return []option{
		{"ppn perhost npernode N", "N", "ranks on each node", func(l *commandLine, v string) error { return parseCount(v, &l.mapping.perNode) }},
		{"pernode", "", "one rank on each node", always(func(l *commandLine, _ string) { l.mapping.perNode, l.mapping.asOpenMPI = 1, true })},
		{"npersocket", "N", "ranks on each socket", func(l *commandLine, v string) error { return l.mapping.mapBy("ppr:"+v+":socket", &l.oversubscribe) }},
		{"hosts", "HOST[:SLOTS],...", "hosts", func(l *commandLine, v string) error { l.hosts = nil; return l.addHosts(&l.hosts, v) }},
		{"hostfile machinefile f default-hostfile", "FILE", "lines of HOST, HOST:SLOTS or HOST slots=SLOTS", (*commandLine).readHostFile},
		{"rankfile rf", "FILE", "lines of rank N=HOST slot=[SOCKET:]CORES", (*commandLine).readRankFile},
		{"map-by", "UNIT|ppr:N:UNIT", "slot, node, socket, numa, l3cache, core or hwthread; then :PE=N or :OVERSUBSCRIBE",
			func(l *commandLine, v string) error { return l.mapping.mapBy(v, &l.oversubscribe) }},
		{"bind-to", "UNIT", "none, hwthread, core, l3cache, numa, socket or user:CPU,...", func(l *commandLine, v string) error { return l.mapping.bindTo(v) }},
		{"bynode", "", "-map-by node", means("-map-by=node")},
		{"byslot bycore", "", "-map-by core", means("-map-by=core")},
		{"cpus-per-proc cpus-per-rank", "N", "-map-by PE=N", means("-map-by=pe=")},
		{"bind-to-core", "", "-bind-to core", means("-bind-to=core")},
		{"bind-to-socket", "", "-bind-to socket", means("-bind-to=socket")},
		{"membind", "POLICY", "none, firsttouch or bind:NUMA_NODES", (*commandLine).bindMemory},
		{"gpus-per-proc", "N", "GPUs of its own for each rank", func(l *commandLine, v string) error { return parseCount(v, &l.gpus) }},
		{"nolocal skip-launch-node", "", "keep ranks off this node", always(func(l *commandLine, _ string) { l.excluded = l.nodeName("localhost") })},
		{"use-hwthread-cpus", "", "count hardware threads as slots and for PE=N",
			always(func(l *commandLine, _ string) { l.mapping.threadsAreCPUs, l.mapping.asOpenMPI = true, true })},
		{"oversubscribe O", "", "share CPUs if there are too few", always(func(l *commandLine, _ string) { l.oversubscribe = true })},
		{"nooversubscribe", "", "do not, which is the default", always(func(l *commandLine, _ string) { l.oversubscribe = false })},
		{"usize", "N", "MPI_UNIVERSE_SIZE, or SYSTEM for what the job can hold", (*commandLine).setUniverse},
		{"genv", nameAndValue, "a variable", func(l *commandLine, v string) error { return addSetting(&l.settings, v) }},
		{"genvlist", "NAME,...", "inherit only these variables", always(func(l *commandLine, v string) { l.inherited = v })},
		{"genvnone", "", "inherit none", means("-genvlist=NONE")},
		{"prefix", "DIR", "put DIR/bin on PATH and DIR/lib on LD_LIBRARY_PATH", always((*commandLine).addPrefix)},
		{"pmixmca gpmixmca", nameAndValue, "the variable PMIX_MCA_NAME", means("-genv=PMIX_MCA_")},
		{"mca gmca omca gomca", nameAndValue, "the variable OMPI_MCA_NAME", func(l *commandLine, v string) error { return addSetting(&l.settings, "OMPI_MCA_"+v) }},
		{"timeout", "SECONDS", "end the ranks after so long", (*commandLine).setTimeout},
		{"disable-auto-cleanup enable-recovery", "", "let the other ranks go on when one dies", always(func(l *commandLine, _ string) { l.survives = true })},
		{"stdin", "RANK|all|none", "who reads standard input; the default is rank 0", (*commandLine).setInput},
		{"outfile-pattern", "FILE", "write output to FILE (%r rank, %h host)", func(l *commandLine, v string) error { return filePattern(v, &l.outputFile) }},
		{"errfile-pattern", "FILE", "the same for errors", func(l *commandLine, v string) error { return filePattern(v, &l.errorFile) }},
		{"merge-stderr-to-stdout", "", "send errors to standard output", always(func(l *commandLine, _ string) { l.mergesErrors = true })},
		{"l prepend-rank tag-output", "", "label output with the rank", always(func(l *commandLine, _ string) { l.label = true })},
		{"output-filename", "DIR[:nocopy]", "copy output to DIR/1/rank.N/stdout and stderr",
			always(func(l *commandLine, v string) { l.outputDir, l.onlyToFiles = strings.CutSuffix(v, ":nocopy") })},
		{"report-bindings", "", "have each rank print its mask", always(func(l *commandLine, _ string) { l.reportBindings = true })},
		{"display-map", "", "print each rank's node and CPUs first", always(func(l *commandLine, _ string) { l.displayMap = true })},
		{"dry-run do-not-launch", "", "show the placement and run nothing", always(func(l *commandLine, _ string) { l.dryRun = true })},
		{"display", "map|bind", "-display-map or -report-bindings", oneOf(map[string]string{"map": "-display-map", "bind": "-report-bindings"})},
		{"output", "tag|merge", "-tag-output or -merge-stderr-to-stdout", oneOf(map[string]string{"tag": "-l", "merge": "-merge-stderr-to-stdout"})},
		{"verbose v", "", "say more", always(func(l *commandLine, _ string) { l.verbosity = "--verbose" })},
		{"quiet q", "", "print errors only", always(func(l *commandLine, _ string) { l.verbosity = "--quiet" })},
		{"configfile app", "FILE", "one program with its options on each line", (*commandLine).readConfigFile},
		{"bootstrap launcher launcher-exec rmk", "NAME", "has no effect: glaunch starts the ranks itself", always(func(*commandLine, string) {})},
		{"allow-run-as-root genvall envall pmi-port noprefix disable-x disable-recovery", "", "has no effect: glaunch does so anyway", always(func(*commandLine, string) {})},
		{"help h", "", "print this", always(func(l *commandLine, _ string) { l.help = true })},
		{"version V", "", "print glaunch's version", always(func(l *commandLine, _ string) { l.version = true })},
	}
}

func allOptions() []option { return append(programOptions(), jobOptions()...) }

func always(take func(*commandLine, string)) func(*commandLine, string) error {
	return func(l *commandLine, value string) error {
		take(l, value)
		return nil
	}
}

// means is for an option that is another one, to which its own value is added.
func means(other string) func(*commandLine, string) error {
	return func(l *commandLine, value string) error { return l.readOption(other + value) }
}

// oneOf is for an option whose value lists other options by short names.
func oneOf(others map[string]string) func(*commandLine, string) error {
	return func(l *commandLine, list string) error {
		for name := range strings.SplitSeq(strings.ToLower(list), ",") {
			if others[name] == "" {
				return fmt.Errorf("%.60s is not supported; see glaunch-mpiexec -help", name)
			}
			_ = l.readOption(others[name]) // none of them takes a value
		}
		return nil
	}
}

func usage() string {
	return "usage: glaunch-mpiexec [OPTION]... PROGRAM [ARGUMENT]... [: [OPTION]... PROGRAM [ARGUMENT]...]...\n\n" +
		"Options take one dash or two. These apply to the program that follows them:\n" + describe(programOptions()) +
		"These apply to all programs:\n" + describe(jobOptions())
}

func describe(table []option) string {
	var help strings.Builder
	for _, o := range table {
		const width = 39
		form := "-" + strings.ReplaceAll(o.names, " ", ", -") + " " + o.value
		if len(form) > width {
			form = strings.TrimSpace(form) + "\n  " + strings.Repeat(" ", width)
		}
		fmt.Fprintf(&help, "  %-*s %s\n", width, form, o.help)
	}
	return help.String()
}

// manPage returns glaunch-mpiexec(1) in troff.
func manPage() string {
	var page strings.Builder
	page.WriteString(`.TH GLAUNCH-MPIEXEC 1 "" glaunch "User Commands"
.SH NAME
glaunch-mpiexec \- run an mpiexec command line as a step of glaunch
.SH SYNOPSIS
\fBglaunch-mpiexec\fR [OPTION]... PROGRAM [ARGUMENT]... [: [OPTION]... PROGRAM [ARGUMENT]...]...
.SH DESCRIPTION
It takes the usual options of MPICH's and Open MPI's mpiexec, with one dash or two, and has glaunch start the ranks.
`)
	section := func(title string, options []option) {
		page.WriteString(".SH " + title + "\n")
		for _, o := range options {
			fmt.Fprintf(&page, ".TP\n\\fB\\-%s\\fR %s\n%s\n", strings.ReplaceAll(o.names, " ", `, \-`), o.value, o.help)
		}
	}
	section("OPTIONS FOR THE PROGRAM THAT FOLLOWS", programOptions())
	section("OPTIONS FOR ALL PROGRAMS", jobOptions())
	return page.String() + ".SH SEE ALSO\n\\fBglaunch\\fR(1), and mpi.md in the manual\n"
}
