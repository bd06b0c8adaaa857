package mpiexec

// This file reads the command line.

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"glaunch/engine/idset"
	"glaunch/launcher/internal/cluster/slurm"
)

const maxCount = 999_999_999

type commandLine struct {
	env      slurm.Env
	rest     []string // the words that are still to be read
	programs []*program

	mapping        mapping
	hosts          []host
	rankFile       []rankLine
	settings       []string
	seconds        int
	outputDir      string
	onlyToFiles    bool
	configFile     string
	oversubscribe  bool
	survives       bool // a rank's death ends no other
	gpus, universe int

	// These are in glaunch's words.
	input, outputFile, errorFile, memoryBind, excluded, inherited, verbosity string

	help, version, dryRun, displayMap, label, reportBindings, mergesErrors bool
}

// program is one part between colons.
type program struct {
	ranks       int // 0 if not given
	hosts       []host
	dir, search string
	inherited   string // as for --export
	settings    []string
	command     []string
}

func parse(args []string, env slurm.Env) (*commandLine, error) {
	l := &commandLine{env: env, rest: args, input: "0", inherited: "ALL"}
	if limit := env.Get("MPIEXEC_TIMEOUT"); limit != "" {
		if err := l.setTimeout(limit); err != nil {
			return nil, fmt.Errorf("MPIEXEC_TIMEOUT %w", err)
		}
	}
	if size := env.Get("MPIEXEC_UNIVERSE_SIZE"); size != "" {
		if err := l.setUniverse(size); err != nil {
			return nil, fmt.Errorf("MPIEXEC_UNIVERSE_SIZE %w", err)
		}
	}
	for {
		if err := l.readProgram(); err != nil || len(l.rest) == 0 || l.help || l.version {
			return l, err
		}
		l.rest = l.rest[1:]
	}
}

func (l *commandLine) current() *program { return l.programs[len(l.programs)-1] }

func (l *commandLine) readProgram() error {
	l.programs = append(l.programs, &program{})
	for len(l.rest) > 0 && strings.HasPrefix(l.rest[0], "-") {
		word := l.next()
		if word == "--" {
			break
		}
		if err := l.readOption(word); err != nil || l.help || l.version {
			return err
		}
	}
	end := slices.Index(l.rest, ":")
	if end < 0 {
		end = len(l.rest)
	}
	l.current().command, l.rest = l.rest[:end], l.rest[end:]
	if end == 0 {
		return errors.New("no program to run; see glaunch-mpiexec -help")
	}
	return nil
}

func (l *commandLine) readOption(word string) error {
	typed, value, isJoined := strings.Cut(word, "=")
	name, table := strings.TrimPrefix(typed[1:], "-"), allOptions()
	at := slices.IndexFunc(table, func(o option) bool { return slices.Contains(strings.Fields(o.names), name) })
	if at < 0 {
		return fmt.Errorf("%.60s is not supported; see glaunch-mpiexec -help, or call glaunch itself", typed)
	}
	o := table[at]
	if o.value != "" && !isJoined {
		value = l.next()
	}
	switch {
	case o.value == "" && isJoined:
		return fmt.Errorf("%s takes no value", typed)
	case o.value == nameAndValue && !strings.Contains(value, "=") && len(l.rest) == 0:
		return fmt.Errorf("%s needs a name and a value", typed)
	case o.value == nameAndValue && !strings.Contains(value, "="):
		value += "=" + l.next()
	case o.value != "" && value == "":
		return fmt.Errorf("%s needs a value", typed)
	}
	if err := o.take(l, value); err != nil {
		return fmt.Errorf("%s %w", typed, err)
	}
	return nil
}

func (l *commandLine) next() (word string) {
	if len(l.rest) > 0 {
		word, l.rest = l.rest[0], l.rest[1:]
	}
	return word
}

func parseCount(value string, into *int) (err error) {
	*into, err = strconv.Atoi(value)
	if err != nil || *into < 1 || *into > maxCount {
		return fmt.Errorf("needs a positive whole number, not '%.60s'", value)
	}
	return nil
}

// setTimeout takes 0 and -1 for no limit, as Open MPI and MPICH do.
func (l *commandLine) setTimeout(value string) error {
	if value == "0" || value == "-1" {
		l.seconds = 0
		return nil
	}
	return parseCount(value, &l.seconds)
}

func (l *commandLine) setInput(value string) error {
	if _, err := strconv.ParseUint(value, 10, 31); err != nil && value != "all" && value != "none" {
		return fmt.Errorf("needs a rank, all or none, not '%.60s'", value)
	}
	l.input = value
	return nil
}

func (l *commandLine) setUniverse(value string) error {
	if strings.EqualFold(value, "system") {
		l.universe = 0
		return nil
	}
	return parseCount(value, &l.universe)
}

func (l *commandLine) bindMemory(policy string) error {
	list, isList := strings.CutPrefix(policy, "bind:")
	numaNodes, err := idset.Parse(list)
	switch {
	case policy == "none" || policy == "firsttouch":
		l.memoryBind = "none"
	case isList && err == nil && !numaNodes.Empty():
		l.memoryBind = "mask_mem:" + numaNodes.Hex(1)
	default:
		return fmt.Errorf("%.60s is not supported; use none, firsttouch or bind:NUMA_NODES", policy)
	}
	return nil
}

func (l *commandLine) addPrefix(dir string) {
	for _, v := range [][2]string{{"PATH", "bin"}, {"LD_LIBRARY_PATH", "lib"}} {
		l.settings = append(l.settings, strings.TrimSuffix(v[0]+"="+filepath.Join(dir, v[1])+":"+l.env.Get(v[0]), ":"))
	}
}

// filePattern turns Hydra's fields into glaunch's. The name is made absolute, so that neither -wdir nor a word such as "none" bears on it.
func filePattern(pattern string, into *string) error {
	if strings.ContainsAny(strings.NewReplacer("%%", "", "%r", "", "%h", "", "%p", "", "%g", "").Replace(pattern), `%\`) {
		return fmt.Errorf("'%.60s' can have %%r, %%h, %%p, %%g and %%%%, and no backslash", pattern)
	}
	*into = strings.NewReplacer("%%", "%%", "%r", "%t", "%h", "%N", "%p", "%n", "%g", "0").Replace(pattern)
	if filepath.IsAbs(pattern) {
		return nil
	}
	dir, err := filepath.Abs(".")
	*into = strings.ReplaceAll(dir, "%", "%%") + "/" + *into
	return err
}

// addSetting passes over a bare name, since tasks have the caller's variables anyway.
func addSetting(settings *[]string, setting string) error {
	name, _, hasValue := strings.Cut(setting, "=")
	isOdd := func(r rune) bool { return r != '_' && !isDigit(r) && (r|0x20 < 'a' || r|0x20 > 'z') }
	if name == "" || isDigit(rune(name[0])) || strings.ContainsFunc(name, isOdd) {
		return fmt.Errorf("needs a variable's name, not '%.60s'", name)
	}
	if hasValue {
		*settings = append(*settings, setting)
	}
	return nil
}

func isDigit(r rune) bool { return r >= '0' && r <= '9' }
