package options

// This file reads the options that a site's plugins add to srun, and spells a command line for the real srun.

import (
	"slices"
	"strings"
)

// Spank is what the site's srun knows beyond the table.
type Spank interface {
	// Option tells whether srun takes a long option, and whether that needs a value.
	Option(name string) (known, needsValue bool)
	// Names lists srun's long options, for a hint.
	Names() []string
}

// SrunPart is the command line between two colons, without glaunch's own options and the command.
type SrunPart struct {
	Options []string
	Roles   string // the file of --multi-prog
}

// findSpank leaves the value optional unless srun says otherwise, since it is srun that judges it.
func (s *scanner) findSpank(name string) setting {
	if s.spank == nil {
		return setting{}
	}
	known, needsValue := s.spank.Option(name)
	if !known {
		return setting{}
	}
	found := &option{name: name, value: "VALUE", traits: resets | ofSite}
	if !needsValue {
		found.traits |= optional
	}
	return setting{option: found, class: slurmClass}
}

func (s setting) reasonForSrun() string {
	if s.option.is(ofSite) {
		return s.name() + " is for a site plugin"
	}
	return s.name() + " needs Slurm's daemons"
}

func (p part) forSrun() (spelled SrunPart) {
	for _, s := range p.settings {
		if s.class != ownClass {
			spelled.Options = append(spelled.Options, s.words()...)
		}
	}
	if p.settings.has(optMultiProg) && len(p.command) > 0 {
		spelled.Roles = p.command[0]
	}
	return spelled
}

// words keeps the name that was typed, since an older srun may know no other.
func (s setting) words() []string {
	name := "--" + s.typedName
	if s.byLetter {
		name = s.name()
	}
	switch {
	case s.text == "" && (s.option.value == "" || s.option.is(optional)):
		return []string{name}
	case !s.byLetter:
		return []string{name + "=" + s.text}
	case s.text == "":
		return []string{name, ""}
	}
	return []string{name + s.text}
}

// Without returns the options but for those that start with any of the texts.
func (p SrunPart) Without(starts ...string) SrunPart {
	p.Options = slices.DeleteFunc(slices.Clone(p.Options), func(word string) bool {
		return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(word, start) })
	})
	return p
}
