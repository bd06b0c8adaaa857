package options

// This file makes docs/options.md of the table.

import (
	"fmt"
	"strings"
)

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
		if g.class == allocationClass {
			g.writeNames(&page)
			continue
		}
		g.writeOptionTable(&page)
		for _, o := range g.options {
			o.writeWordTable(&page)
		}
	}
	return page.String() + "\n" + rules
}

// writeNames is for options that do nothing to a step, whose meanings a reader knows from sbatch.
func (g *group) writeNames(page *strings.Builder) {
	var names []string
	for _, o := range g.options {
		names = append(names, o.spellings()...)
	}
	page.WriteString(codeList(names) + "\n")
}

func (g *group) writeOptionTable(page *strings.Builder) {
	if g.class == ownClass {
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

func markdownText(text string) string { return strings.ReplaceAll(text, "*", `\*`) }
