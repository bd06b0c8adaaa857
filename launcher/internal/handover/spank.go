package handover

// This file asks the site's srun about the options of its plugins. Its help does not tell a needed value from an optional one.

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/statedir"
)

// Spank implements options.Spank. It keeps srun's answers for the rest of the job.
type Spank struct {
	Srun       string
	Env        slurm.Env
	Supervisor *process.Supervisor
}

// Option gives srun the option and no command, so that it can only complain.
func (s Spank) Option(name string) (known, needsValue bool) {
	dir, err := statedir.Open(s.Env, "job-"+s.Env.LeaderID()+".handed."+s.Env.NodeName())
	if err == nil {
		kept, _ := os.ReadFile(dir + "/options") // the first step finds none
		words := strings.Fields(string(kept))
		needsValue = slices.Contains(words, name+"=")
		if needsValue || slices.Contains(words, name) {
			return true, needsValue
		}
	}
	said := s.ask("--" + name)
	needsValue = strings.Contains(said, "requires an argument")
	known = said != "" && !strings.Contains(said, "unrecognized option") && !strings.Contains(said, "is ambiguous")
	if needsValue {
		name += "="
	}
	if known && err == nil {
		keep(dir+"/options", name)
	}
	return known, needsValue
}

// keep may fail, after which the next step asks again.
func keep(path, word string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, _ = file.WriteString(word + "\n")
		_ = file.Close()
	}
}

// Names reads srun's help.
func (s Spank) Names() (names []string) {
	for line := range strings.Lines(s.ask("--help")) {
		rest, isOption := strings.CutPrefix(strings.TrimSpace(line), "--")
		words := strings.FieldsFunc(rest, func(c rune) bool { return c == '=' || c == '[' || unicode.IsSpace(c) })
		if isOption && len(words) > 0 {
			names = append(names, words[0])
		}
	}
	return names
}

func (s Spank) ask(option string) string {
	env := process.NewEnvironment(os.Environ()).With([]string{"LC_ALL=C"})
	printed, err := s.Supervisor.Output(process.Command{Path: s.Srun, Args: []string{"srun", option}, Env: env}, time.Minute)
	failure, failed := errors.AsType[*process.Failure](err)
	if failed {
		return failure.Said
	}
	return string(printed)
}
