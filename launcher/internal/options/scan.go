package options

import (
	"errors"
	"slices"
	"strings"
)

// maxComponents is Slurm's limit on the parts of a heterogeneous step.
const maxComponents = 128

// A part is the command line between two colons.
type part struct {
	settings settings
	command  []string
}

// A scanner splits a command line by GNU's rules, without looking into the values.
type scanner struct {
	args    []string // still to be read
	spank   Spank    // nil where there is no srun to ask
	parts   []part
	request setting // the option that asked for text instead of a step, if any
	unknown error
	sawOwn  bool // an option that only glaunch has
}

// errStop ends the scan early, at a request for text or an option that only a plugin could know.
var errStop = errors.New("stop")

func (s *scanner) scan() error {
	for len(s.parts) < maxComponents {
		s.parts = append(s.parts, part{})
		if err := s.scanOptions(); errors.Is(err, errStop) {
			return nil
		} else if err != nil {
			return err
		}
		if !s.scanCommand() {
			return nil
		}
	}
	return usageErrorf("a step has at most %d components between colons", maxComponents)
}

func (s *scanner) scanOptions() (err error) {
	for err == nil && len(s.args) > 0 && len(s.args[0]) > 1 && s.args[0][0] == '-' {
		switch word := s.next(); {
		case word == "--":
			return nil
		case word[1] == '-':
			err = s.scanLong(word[2:])
		default:
			err = s.scanShort(word)
		}
	}
	return err
}

// scanCommand takes the words up to a lone colon, and reports whether there was one.
func (s *scanner) scanCommand() bool {
	end := slices.Index(s.args, ":")
	if end < 0 {
		s.parts[len(s.parts)-1].command = slices.Clip(s.args)
		return false
	}
	s.parts[len(s.parts)-1].command, s.args = s.args[:end:end], s.args[end+1:]
	return true
}

func (s *scanner) next() string {
	word := s.args[0]
	s.args = s.args[1:]
	return word
}

func (s *scanner) scanLong(word string) error {
	name, text, attached := strings.Cut(word, "=")
	found, err := findLong(name)
	if err == nil && found.option == nil {
		found = s.findSpank(name)
	}
	found.typedName = name
	switch {
	case err != nil:
		return err
	case found.option == nil:
		s.unknown = unknownOption(name, s.spank)
		return errStop
	case attached && found.option.value == "":
		return usageErrorf("--%s takes no value", found.option.name)
	case attached:
		return s.add(found, text)
	}
	return s.addWithNext(found)
}

// scanShort reads a cluster such as -lN2, in which the first option that takes a value takes the rest.
func (s *scanner) scanShort(word string) error {
	for at := 1; at < len(word); at++ {
		found := findShort(word[at])
		if found.option == nil {
			return unknownLetter(word, at)
		}
		if found.option.value != "" && at+1 < len(word) {
			return s.add(found, word[at+1:])
		}
		if err := s.addWithNext(found); err != nil {
			return err
		}
	}
	return nil
}

func unknownLetter(word string, at int) error {
	name, _, _ := strings.Cut(word[1:], "=")
	if found, _ := findLong(name); found.option != nil && len(name) > 1 {
		return usageErrorf("unknown option %s; did you mean --%s?", shown(word), found.option.name)
	}
	return usageErrorf("unknown option %s; --help lists the options", shown("-"+word[at:at+1]))
}

// addWithNext adds an option that had no value attached, with the next word if it needs one.
func (s *scanner) addWithNext(found setting) error {
	if found.option.value == "" || found.option.is(optional) {
		return s.add(found, "")
	}
	if len(s.args) == 0 {
		return usageErrorf("%s needs a value, as in --%s=%s", found.name(), found.option.name, found.option.value)
	}
	return s.add(found, s.next())
}

func (s *scanner) add(found setting, text string) error {
	found.text, found.origin = text, typed
	if asksForText(found) {
		s.request = found
		return errStop
	}
	s.sawOwn = s.sawOwn || found.class == ownClass
	current := &s.parts[len(s.parts)-1]
	if current.settings == nil {
		current.settings = make(settings, 0, 8)
	}
	current.settings = append(current.settings, found)
	return nil
}

func asksForText(s setting) bool {
	switch s.option.id {
	case optHelp, optUsage, optVersion, optAutocomplete:
		return true
	}
	return s.option.is(replies) && strings.EqualFold(s.text[strings.LastIndexByte(s.text, ',')+1:], "help")
}

func findShort(letter byte) setting {
	for o, class := range allOptions {
		if o.short == letter && letter != 0 {
			return setting{option: o, class: class, byLetter: true}
		}
	}
	return setting{}
}

// findLong returns the option with this name, or the only one of srun's that starts with it.
func findLong(name string) (setting, error) {
	if name == "" {
		return setting{}, usageErrorf("an option's name is missing after --")
	}
	for o, class := range allOptions {
		if o.name == name || o.alias == name {
			return setting{option: o, class: class}, nil
		}
	}
	return findPrefix(name)
}

func findPrefix(prefix string) (found setting, err error) {
	var names []string
	for o, class := range allOptions {
		if class != ownClass && (strings.HasPrefix(o.name, prefix) || strings.HasPrefix(o.alias, prefix)) {
			found, names = setting{option: o, class: class}, append(names, "--"+o.name)
		}
	}
	if len(names) > 1 {
		return setting{}, usageErrorf("--%s is ambiguous; it could be %s", prefix, strings.Join(names, ", "))
	}
	return found, nil
}
