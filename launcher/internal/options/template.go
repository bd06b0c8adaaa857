package options

// This file keeps a farm's command line, so that an item's text can take the place of a mark.

import (
	"errors"
	"slices"
	"strings"
)

// Template is a farm's command line. A mark can stand in two kinds of place. Plain text, such as the command
// or a file's name, is parsed once and filled in afterwards, so an item's text has no syntax there.
// Any other value, such as that of -n, is open: it can be parsed only when the item is known.
type Template struct {
	Texts []string // the command's words and the typed values that are plain text
	Open  []string // the open values, as typed
	Work  []string // those of Texts that decide what an item computes: all but -o, -e and -J
	// TypedName, TypedDir and TypedExport tell -J, -D and --export from their variables, which hold no marks.
	TypedName, TypedDir, TypedExport bool

	parts      []part
	getenv     environment
	site       SiteDefaults
	handedOver bool // the whole farm is, so an item may need Slurm
}

// isFarm tells whether the options name a list or a table.
func (p part) isFarm() bool { return p.settings.has(optEach) || p.settings.has(optTable) }

// readTemplate reads what is the same for all items.
func readTemplate(parts []part, getenv environment) (*Invocation, error) {
	t := &Template{parts: parts, getenv: getenv}
	common := t.rewrite(func(value string) (string, bool) {
		t.Open = append(t.Open, value)
		return value, false
	})
	t.noteTexts()
	invocation := &Invocation{Template: t}
	err := invocation.readParts(common, getenv)
	if _, misspelled := errors.AsType[*UsageError](err); !misspelled && len(t.Open) > 0 && invocation.Step.Farm.List != "" {
		err = nil // an open value may be what is missing, and if not, the first item will say so
	}
	if err != nil {
		return nil, err
	}
	for _, p := range parts {
		for _, s := range p.settings {
			if s.class == slurmClass { // also with an open value
				invocation.needSlurm(s.reasonForSrun())
			}
		}
	}
	t.handedOver = len(invocation.NeedsSlurm) > 0
	return invocation, nil
}

// Fill reads the command line with the values in the places of Open.
func (t *Template) Fill(values []string) (*Invocation, error) {
	parts := t.rewrite(func(string) (value string, keep bool) {
		value, values = values[0], values[1:]
		return value, true
	})
	invocation := &Invocation{}
	if err := invocation.readParts(parts, t.getenv); err != nil {
		return nil, err
	}
	invocation.ApplySite(t.site)
	if t.handedOver {
		invocation.NeedsSlurm = nil
	}
	return invocation, nil
}

// rewrite returns a copy of the parts in which each open value is replaced, or its option left out.
func (t *Template) rewrite(replace func(string) (value string, keep bool)) []part {
	parts := make([]part, len(t.parts))
	for index, original := range t.parts {
		parts[index].command = original.command
		for _, s := range original.settings {
			keep := true
			if s.isOpen() {
				s.text, keep = replace(s.text)
			}
			if keep {
				parts[index].settings = append(parts[index].settings, s)
			}
		}
		if command := original.command; original.settings.has(optMultiProg) && len(command) > 0 && hasBrace(command[0]) {
			file, _ := replace(command[0])
			parts[index].command = slices.Concat([]string{file}, command[1:])
		}
	}
	return parts
}

func (t *Template) noteTexts() {
	for _, p := range t.parts {
		t.Texts, t.Work = append(t.Texts, p.command...), append(t.Work, p.command...)
		for _, id := range [...]id{optChdir, optInput, optExport} {
			t.Work = append(t.Work, p.settings.text(id))
		}
		for _, s := range p.settings {
			if s.isPlainText() {
				t.Texts = append(t.Texts, s.text)
			}
		}
		t.TypedName = t.TypedName || p.settings.has(optJobName)
		t.TypedDir = t.TypedDir || p.settings.has(optChdir)
		t.TypedExport = t.TypedExport || p.settings.has(optExport)
	}
}

func hasBrace(text string) bool { return strings.ContainsAny(text, "{}") }

func (s setting) isPlainText() bool {
	switch s.option.id {
	case optInput, optOutput, optError, optChdir, optJobName, optExport:
		return true
	}
	return false
}

// isOpen leaves out what belongs to the whole farm, and the options of a new allocation.
func (s setting) isOpen() bool {
	switch s.option.id {
	case optEach, optTable, optJobLog, optHalt, optDrain, optShard, optDryRun, optJobID:
		return false
	}
	return s.class != allocationClass && hasBrace(s.text) && !s.isPlainText()
}
