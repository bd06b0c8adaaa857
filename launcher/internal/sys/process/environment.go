package process

import (
	"slices"
	"strings"
)

// Environment is a list of variables from which variants are made cheaply, one for each task.
type Environment struct {
	settings []string
	position map[string]int
}

// NewEnvironment applies the layers in order: NAME=value sets a variable and a bare NAME unsets it.
func NewEnvironment(layers ...[]string) Environment {
	all := slices.Concat(layers...)
	e := Environment{settings: all[:0], position: make(map[string]int, len(all))}
	for _, setting := range all {
		name, _, _ := strings.Cut(setting, "=")
		if at, known := e.position[name]; known {
			e.settings[at] = setting
		} else {
			e.position[name] = len(e.settings)
			e.settings = append(e.settings, setting)
		}
	}
	return e
}

// With returns the variables after a few more changes, of which no two name the same variable.
func (e Environment) With(changes []string) []string {
	settings := append(make([]string, 0, len(e.settings)+len(changes)), e.settings...)
	for _, setting := range changes {
		name, _, _ := strings.Cut(setting, "=")
		if at, known := e.position[name]; known {
			settings[at] = setting
		} else {
			settings = append(settings, setting)
		}
	}
	return slices.DeleteFunc(settings, func(setting string) bool { return !strings.Contains(setting, "=") })
}
