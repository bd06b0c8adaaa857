package options

import (
	_ "embed"
	"fmt"
	"strings"
)

// rules is the part of the manual that no single option owns, in the Markdown that ManPage can convert.
//
//go:embed rules.md
var rules string

const introduction = "glaunch takes every option of srun 26.05, and reads the same variables. " +
	"An option works, is handed to the real srun, or asks for an allocation that the job already has."

// preface says what becomes of a group's options, where that is not obvious.
func (c class) preface() string {
	switch c {
	case slurmClass:
		return "These need Slurm's daemons, as do a site plugin's options, an `--mpi` type that glaunch lacks, and a `--gres` other than GPUs. " +
			"A step that uses one is run by the real srun, or refused where there is none. A variable that is empty or `none` asks for nothing."
	case allocationClass:
		return "Inside a job these are checked and then ignored, as srun does. Outside one they are refused, so that nobody computes on a login node by mistake."
	}
	return ""
}

// ManPage returns glaunch(1) in troff.
func ManPage() string {
	var page strings.Builder
	page.WriteString(".TH GLAUNCH 1\n.nh\n.ad l\n.SH NAME\nglaunch \\- start tasks as srun does\n")
	fmt.Fprintf(&page, ".SH SYNOPSIS\n%s\n.SH DESCRIPTION\n%s\n.SH OPTIONS\n", troff(synopsis), troff(introduction))
	for _, g := range table {
		fmt.Fprintf(&page, ".SS %s\n", troff(g.title))
		if preface := g.class.preface(); preface != "" {
			page.WriteString(troffProse(preface) + "\n")
		}
		for _, o := range g.options {
			o.writeTroff(&page, g.class)
		}
	}
	writeRulesInTroff(&page)
	return page.String() + ".SH SEE ALSO\n\\fBglaunchctl\\fR(1), \\fBglaunch\\-mpiexec\\fR(1), \\fBsrun\\fR(1), and the manual in PREFIX/share/doc/glaunch\n"
}

func (o *option) writeTroff(page *strings.Builder, class class) {
	fmt.Fprintf(page, ".TP\n%s\n%s\n", troffProse(codeList(o.spellings())), troff(o.summary()))
	if variables := o.variablesRead(class); len(variables) > 0 {
		fmt.Fprintf(page, "(%s)\n", strings.Join(variables, ", "))
	}
	if o.words == "" {
		return
	}
	page.WriteString(".RS\n")
	for word, meaning := range o.keywords() {
		fmt.Fprintf(page, ".TP 16\n\\fB%s\\fR\n%s\n", troff(word), troff(meaning))
	}
	page.WriteString(".RE\n")
}

// writeRulesInTroff converts headings, bullets, examples and one-line paragraphs.
func writeRulesInTroff(page *strings.Builder) {
	inExample := false
	for line := range strings.SplitSeq(rules, "\n") {
		switch {
		case line == "```":
			inExample = false
			page.WriteString(".EE\n.RE\n")
		case strings.HasPrefix(line, "```"):
			inExample = true
			page.WriteString(".PP\n.RS\n.EX\n")
		case inExample:
			page.WriteString(troff(line) + "\n")
		case strings.HasPrefix(line, "## "):
			fmt.Fprintf(page, ".SH %s\n", troff(strings.ToUpper(line[len("## "):])))
		case strings.HasPrefix(line, "- "):
			fmt.Fprintf(page, ".IP \\(bu 2\n%s\n", troffProse(line[len("- "):]))
		case line != "":
			fmt.Fprintf(page, ".PP\n%s\n", troffProse(line))
		}
	}
}

// troffProse sets what is between backquotes in bold.
func troffProse(text string) string {
	pieces := strings.Split(troff(text), "`")
	for at := 1; at < len(pieces); at += 2 {
		pieces[at] = `\fB` + pieces[at] + `\fR`
	}
	return strings.Join(pieces, "")
}

// troff escapes a line of text.
func troff(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`).Replace(text)
	if strings.HasPrefix(text, ".") {
		return `\&` + text
	}
	return text
}

// spellings lists the short form, the long one and any older name.
func (o *option) spellings() (all []string) {
	if o.short != 0 {
		all = append(all, "-"+string(rune(o.short)))
	}
	all = append(all, o.spelling())
	if o.alias != "" {
		all = append(all, "--"+o.alias)
	}
	return all
}

func codeList(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}
