package options

import (
	"cmp"
	"slices"
	"strings"
)

// A setting is one option's value and where it came from. The zero value is an option not given.
type setting struct {
	option    *option
	text      string
	written   string // what the user wrote, where text was derived from it
	variable  string // set when inherited
	typedName string // of a long option, which may be short for its name
	origin    origin
	class     class
	byLetter  bool // typed by its short name
}

// An origin is where a setting came from. A higher one beats a lower.
type origin uint8

const (
	absent    origin = iota
	inherited        // from the environment
	carried          // from an earlier component
	typed
)

func (s setting) given() bool { return s.origin != absent }

func (s setting) onCommandLine() bool { return s.origin > inherited }

// name is what the user knows the setting by.
func (s setting) name() string {
	switch {
	case s.origin == inherited:
		return s.variable
	case s.byLetter:
		return "-" + string(rune(s.option.short))
	}
	return "--" + s.option.name
}

// String is the setting as the user could have written it.
func (s setting) String() string {
	s.text = cmp.Or(s.written, s.text)
	switch {
	case s.text == "" && (s.option.value == "" || s.option.is(optional)):
		return s.name()
	case s.byLetter:
		return s.name() + " " + shown(s.text)
	}
	return s.name() + "=" + shown(s.text)
}

// isOn reads a switch: nothing, "yes" or a number other than zero turns it on.
func isOn(text string) bool {
	if number, err := parseNumber(strings.TrimPrefix(text, "-")); err == nil {
		return number != 0
	}
	return text == "" || strings.EqualFold(text, "yes")
}

// settings are in rising order of strength. A step has a dozen, so searching beats indexing.
type settings []setting

// get returns the strongest setting of an option.
func (all settings) get(id id) setting {
	for at := len(all) - 1; at >= 0; at-- {
		if all[at].option.id == id {
			return all[at]
		}
	}
	return setting{}
}

// inherited returns an option's setting in the environment, even if the command line beats it.
func (all settings) inherited(id id) setting {
	for _, s := range all {
		if s.option.id == id && s.origin == inherited {
			return s
		}
	}
	return setting{}
}

func (all settings) has(id id) bool { return all.get(id).given() }

func (all settings) text(id id) string { return all.get(id).text }

func (all *settings) drop(id id) {
	*all = slices.DeleteFunc(*all, func(s setting) bool { return s.option.id == id })
}

// dropInherited forgets the options, unless they are on the command line.
func (all *settings) dropInherited(ids ...id) {
	*all = slices.DeleteFunc(*all, func(s setting) bool {
		return s.origin == inherited && slices.Contains(ids, s.option.id)
	})
}

// carriedForward returns what the next component starts with.
func (all settings) carriedForward() settings {
	var kept settings
	for _, s := range all {
		if !s.option.is(resets) && s.class <= ownClass {
			s.origin = carried
			kept = append(kept, s)
		}
	}
	return kept
}
