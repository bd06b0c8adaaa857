package standin

// This file reads a command line as getopt does.

import (
	"slices"
	"strings"
)

// syntax lists the options that a stand-in knows. Each entry has an option's spellings, the main one first,
// and ends in = if it takes a value, or in =? if it may have one attached.
type syntax []string

type option struct {
	name, value string
	hasValue    bool
}

func (o option) String() string {
	if o.hasValue {
		return "--" + o.name + "=" + o.value
	}
	return "--" + o.name
}

type arguments struct {
	options  []option
	operands []string
}

// parse returns errNotOurs for whatever it does not know, since the real command either does or has the error for it.
func (s syntax) parse(words []string) (parsed arguments, err error) {
	for words = slices.Clone(words); len(words) > 0; {
		word := words[0]
		words = words[1:]
		var spelling, value string
		var attached bool
		long := strings.HasPrefix(word, "--")
		switch {
		case word == "--":
			parsed.operands = append(parsed.operands, words...)
			return parsed, nil
		case long:
			spelling, value, attached = strings.Cut(word[2:], "=")
		case len(word) > 1 && word[0] == '-':
			spelling, value, attached = word[1:2], word[2:], len(word) > 2
		default:
			parsed.operands = append(parsed.operands, word)
			continue
		}
		name, takes := s.find(spelling, long)
		switch {
		case name == "", takes == "" && attached && long, takes == "=" && !attached && len(words) == 0:
			return arguments{}, errNotOurs
		case takes == "" && attached: // the rest of -np
			words, value, attached = slices.Insert(words, 0, "-"+value), "", false
		case takes == "=" && !attached:
			words, value, attached = words[1:], words[0], true
		}
		parsed.options = append(parsed.options, option{name, value, attached})
	}
	return parsed, nil
}

// find also takes the beginning of a long name, if only one option has it.
func (s syntax) find(spelling string, long bool) (name, takes string) {
	matches := 0
	for _, entry := range s {
		list := strings.TrimRight(entry, "=?")
		spellings := strings.Fields(list)
		if slices.Contains(spellings, spelling) && long == (len(spelling) > 1) {
			return spellings[0], entry[len(list):]
		}
		if long && slices.ContainsFunc(spellings, func(full string) bool { return len(full) > 1 && strings.HasPrefix(full, spelling) }) {
			name, takes, matches = spellings[0], entry[len(list):], matches+1
		}
	}
	if matches != 1 {
		return "", ""
	}
	return name, takes
}

// last returns the latest of the named options, or one without a name.
func (a arguments) last(names ...string) option {
	for _, given := range slices.Backward(a.options) {
		if slices.Contains(names, given.name) {
			return given
		}
	}
	return option{}
}

func (a arguments) has(name string) bool { return a.last(name).name != "" }

// list joins the comma-separated values of an option that may be repeated.
func (a arguments) list(name string) (items []string) {
	for _, given := range a.options {
		if given.name == name {
			items = append(items, splitList(given.value)...)
		}
	}
	return items
}

// except spells out all options but the named ones, for the real command.
func (a arguments) except(names ...string) (words []string) {
	for _, given := range a.options {
		if !slices.Contains(names, given.name) {
			words = append(words, given.String())
		}
	}
	return words
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(char rune) bool { return char == ',' })
}
