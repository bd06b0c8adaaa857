package options

import (
	"fmt"
	"strings"
)

const (
	synopsis  = "glaunch [OPTIONS] COMMAND [ARGS] [: [OPTIONS] COMMAND [ARGS]]..."
	helpWidth = 80
)

// reply answers an option that asks for text instead of a step.
func reply(s setting) *Invocation {
	switch s.option.id {
	case optVersion:
		return &Invocation{Version: true}
	case optHelp:
		return &Invocation{Reply: help()}
	case optUsage:
		return &Invocation{Reply: usage()}
	case optAutocomplete:
		return &Invocation{Reply: completions(s.text)}
	}
	return &Invocation{Reply: s.option.wordHelp()}
}

// help describes the options that most scripts use.
func help() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Usage: %s\nStarts tasks in a Slurm job, or on this machine, with srun's options.\n", synopsis)
	for _, g := range table {
		if g.class > ownClass {
			continue
		}
		fmt.Fprintf(&text, "\n%s:\n", g.title)
		for _, o := range g.options {
			if o.is(common) {
				fmt.Fprintf(&text, "  %-28s %s\n", o.helpColumn(), o.help)
			}
		}
	}
	text.WriteString("\nOptions left out are taken from what sbatch exported. --usage lists them all.\n")
	return text.String()
}

func (o *option) helpColumn() string {
	if o.short == 0 {
		return "    " + o.spelling()
	}
	return fmt.Sprintf("-%c, %s", o.short, o.spelling())
}

// spelling is the long form with its argument.
func (o *option) spelling() string {
	switch {
	case o.value == "":
		return "--" + o.name
	case o.is(optional):
		return "--" + o.name + "[=" + o.value + "]"
	}
	return "--" + o.name + "=" + o.value
}

// usage names every option.
func usage() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Usage: %s\n", synopsis)
	for _, g := range table {
		line := " "
		fmt.Fprintf(&text, "\n%s:\n", g.title)
		for _, o := range g.options {
			word := " " + strings.Replace(strings.TrimSpace(o.helpColumn()), ", ", "|", 1)
			if len(line)+len(word) > helpWidth {
				text.WriteString(line + "\n")
				line = " "
			}
			line += word
		}
		text.WriteString(line + "\n")
	}
	return text.String()
}

func (o *option) wordHelp() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s\n", o.spelling(), o.summary())
	width := 0
	for word := range o.keywords() {
		width = max(width, len(word))
	}
	for word, meaning := range o.keywords() {
		fmt.Fprintf(&text, "  %-*s  %s\n", width, word, meaning)
	}
	return text.String()
}

// summary is the help for places where the option's words follow anyway.
func (o *option) summary() string { return strings.TrimSuffix(o.help, " (=help)") }
