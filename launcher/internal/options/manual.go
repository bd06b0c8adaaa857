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

// Manual returns the page docs/options.md.
func Manual() string {
	var page strings.Builder
	page.WriteString("<!-- Generated from launcher/internal/options: go test ./launcher/internal/options -update -->\n")
	fmt.Fprintf(&page, "# Options\n\n```text\n%s\n```\n\n%s\n", synopsis, introduction)
	for _, g := range table {
		fmt.Fprintf(&page, "\n## %s\n\n", g.title)
		if preface := g.class.preface(); preface != "" {
			page.WriteString(preface + "\n\n")
		}
		g.writeOptionTable(&page)
		for _, o := range g.options {
			o.writeWordTable(&page)
		}
	}
	return page.String() + "\n" + rules
}

func (g *group) writeOptionTable(page *strings.Builder) {
	if g.class == allocationClass || g.class == ownClass {
		page.WriteString("| Option | Meaning |\n|---|---|\n")
		for _, o := range g.options {
			fmt.Fprintf(page, "| %s | %s |\n", codeList(o.spellings()), markdownText(o.summary()))
		}
		return
	}
	page.WriteString("| Option | Meaning | Variables |\n|---|---|---|\n")
	for _, o := range g.options {
		fmt.Fprintf(page, "| %s | %s | %s |\n", codeList(o.spellings()), markdownText(o.summary()), codeList(o.variablesRead(g.class)))
	}
}

func (o *option) writeWordTable(page *strings.Builder) {
	if o.words == "" {
		return
	}
	fmt.Fprintf(page, "\n| `--%s=` | Meaning |\n|---|---|\n", o.name)
	for word, meaning := range o.keywords() {
		fmt.Fprintf(page, "| `%s` | %s |\n", word, markdownText(meaning))
	}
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

func markdownText(text string) string { return strings.ReplaceAll(text, "*", `\*`) }
