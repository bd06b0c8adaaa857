package slurm

// This file reads what "scontrol show config" prints.

import (
	"slices"
	"strings"
)

// config holds each key's value, which is "" where the site has set none.
type config map[string]string

func parseConfig(output string) config {
	values := config{}
	for line := range strings.Lines(output) {
		key, value, found := strings.Cut(line, "=")
		key, _, _ = strings.Cut(strings.TrimSpace(key), "[") // Prolog[0], Prolog[1]
		value = strings.TrimSpace(value)
		if strings.HasPrefix(value, "(null") {
			value = ""
		}
		if found && key != "" {
			values[key] = value
		}
	}
	return values
}

// flags splits a list at its commas, in lower case.
func (c config) flags(key string) []string {
	return strings.FieldsFunc(strings.ToLower(c[key]), func(r rune) bool { return r == ',' || r == ' ' })
}

// has tells whether a list holds one of these lower-case flags. A plugin may be listed with its kind, as in task/affinity.
func (c config) has(key string, wanted ...string) bool {
	return slices.ContainsFunc(c.flags(key), func(flag string) bool {
		return slices.Contains(wanted, flag[strings.LastIndexByte(flag, '/')+1:])
	})
}

// number reads "30 sec", "100.0%" and "30MB" alike.
func (c config) number(key string) int {
	value := c[key]
	return count(value[:len(value)-len(strings.TrimLeft(value, "0123456789"))])
}

func (c config) isOn(key string) bool { return c.has(key, "yes") || c.number(key) > 0 }

func (c config) release() int {
	year, rest, _ := strings.Cut(c["SLURM_VERSION"], ".")
	month, _, _ := strings.Cut(rest, ".")
	return 100*count(year) + count(month)
}
