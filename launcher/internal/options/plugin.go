package options

// This file passes on, unread, the options that belong to one of glaunch's plugins.

import (
	"fmt"
	"slices"
)

// PluginOption is the value of a row with the trait forPlugin.
type PluginOption struct {
	Name, Value string
	Variable    string // that gave it, if the command line did not
	Written     string // as the user could have written it
}

// PluginOptions holds each once.
type PluginOptions []PluginOption

// Find returns nil for an option that was not given.
func (all PluginOptions) Find(name string) *PluginOption {
	if at := slices.IndexFunc(all, func(o PluginOption) bool { return o.Name == name }); at >= 0 {
		return &all[at]
	}
	return nil
}

// Invalid words a bad value as for any other option. It returns nil for nil.
func (o *PluginOption) Invalid(cause error) error {
	switch {
	case cause == nil:
		return nil
	case o.Variable != "":
		return fmt.Errorf("%s in the environment: %w", o.Written, cause)
	}
	return usageErrorf("%s: %v", o.Written, cause)
}

func (r *reader) pluginOptions() (all PluginOptions) {
	for _, s := range slices.Backward(r.settings) {
		if s.option.is(forPlugin) && all.Find(s.option.name) == nil {
			all = append(all, PluginOption{s.option.name, s.text, s.variable, s.String()})
		}
	}
	return all
}
