package options

import (
	"errors"
	"fmt"
	"strings"
)

// readStreams reads where the component's input and output go.
func (r *reader) readStreams() {
	for _, stream := range [...]id{optInput, optOutput, optError} {
		r.either(optPty, stream)
	}
	c := r.component
	c.Input, c.Output, c.Error = r.text(optInput), r.text(optOutput), r.text(optError)
	c.Label = r.on(optLabel)
	c.Append = r.among > 1 // or each component would wipe out the others' output
	if s := r.get(optOpenMode); s.given() {
		mode := strings.ToLower(s.text)
		c.Append = strings.HasPrefix("append", mode)
		if mode == "" || !c.Append && !strings.HasPrefix("truncate", mode) {
			r.check(s, s.option.unknownWord(s.text))
		}
	}
}

// readSurroundings reads what a task starts with, and what runs around it.
func (r *reader) readSurroundings() {
	c := r.component
	c.Dir = r.text(optChdir)
	c.Export = valueOf(r, optExport, parseExport)
	c.PreserveEnv = r.has(optPreserveEnv)
	c.TaskProlog, c.TaskEpilog = r.program(optTaskProlog), r.program(optTaskEpilog)
}

func (r *reader) program(id id) string { return program(r.text(id)) }

func program(path string) string {
	if strings.EqualFold(path, "none") {
		return ""
	}
	return path
}

func parseExport(text string) (Export, error) {
	export := Export{Minimal: true}
	for _, item := range splitOutsideQuotes(text) {
		name, value, assigns := strings.Cut(unquoted(item), "=")
		name = strings.TrimSpace(name)
		switch {
		case assigns && name == "":
			return export, fmt.Errorf("%s has no name before the =", shown(item))
		case assigns:
			export.Named = append(export.Named, name+"="+unquoted(value))
		case strings.EqualFold(name, "ALL"):
			export.Minimal = false
		case name != "" && !strings.EqualFold(name, "NONE") && !strings.EqualFold(name, "NIL"):
			export.Named = append(export.Named, name)
		}
	}
	if text == "" {
		return export, errors.New("give ALL, NONE or a list of NAME or NAME=VALUE")
	}
	return export, nil
}

// splitOutsideQuotes cuts at commas, except within quotes that open an item or its value: A='x,y',B.
func splitOutsideQuotes(text string) (items []string) {
	start := 0
	for at := 0; at < len(text); at++ {
		switch c := text[at]; {
		case c == ',':
			items, start = append(items, text[start:at]), at+1
		case (c == '"' || c == '\'') && (at == start || text[at-1] == '='):
			at += strings.IndexByte(text[at+1:], c) + 1
		}
	}
	return append(items, text[start:])
}

func unquoted(text string) string {
	if last := len(text) - 1; last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'') {
		return text[1:last]
	}
	return text
}
