package options

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"glaunch/launcher/internal/sys/process"
)

// readForeignOptions notes the options that glaunch does not act on: Slurm's daemons', and a new allocation's.
func (r *reader) readForeignOptions() {
	for _, s := range r.settings {
		switch {
		case s.class == allocationClass:
			r.readAllocationOption(s)
		case s.class == slurmClass && (s.origin == typed || asksForSomething(s.text)):
			r.invocation.needSlurm(s.reasonForSrun())
		}
	}
	r.either(optBB, optBBF)
	if r.get(optExclusive).onCommandLine() && r.has(optOversubscribe) {
		r.fail(conflict(r.get(optExclusive), r.get(optOversubscribe)))
	}
}

// asksForSomething tells an inherited request from a variable that only spells out the default.
func asksForSomething(text string) bool {
	switch strings.ToLower(text) {
	case "", "none", "notset", "no", "0":
		return false
	}
	return true
}

func (r *reader) readAllocationOption(s setting) {
	r.invocation.NeedsAllocation = appendNew(r.invocation.NeedsAllocation, s.name())
	if s.option.check != nil {
		r.check(s, s.option.check(s.text))
	}
	switch s.option.id {
	case optBegin, optCoreSpec, optGPUsPerSocket, optX11:
		r.invocation.warn(s.name() + " is ignored: it applies to a job, not to a step")
	}
}

// checkSegment holds --segment against -N, as srun does even for a step.
func (r *reader) checkSegment() {
	size, nodes := valueOf(r, optSegment, parsePositive), r.component.Request.MinNodes.Value
	if size > 0 && nodes > size && nodes%size != 0 {
		r.fail(fmt.Errorf("%s does not divide the step's %d nodes; change it or -N", r.get(optSegment), nodes))
	}
}

func checkNumber(text string) error {
	_, err := parseNumber(text)
	return err
}

func checkDuration(text string) error {
	_, err := ParseTimeLimit(text)
	return err
}

func checkSize(text string) error {
	_, err := parseMegabytes(text)
	return err
}

func checkGPUCount(text string) error {
	_, err := parseGPUCounts(text)
	return err
}

func checkNiceness(text string) error {
	if text == "" {
		return nil
	}
	return checkNumber(strings.TrimPrefix(text, "-"))
}

func checkPriority(text string) error {
	if strings.EqualFold(text, "top") || text != "" && strings.Trim(text, "0123456789") == "" {
		return nil
	}
	return errors.New("give a whole number or TOP")
}

func checkSwitches(text string) error {
	count, wait, timed := strings.Cut(text, "@")
	if err := checkNumber(count); err != nil || !timed {
		return err
	}
	return checkDuration(wait)
}

// checkWarningSignal reads [R:]SIGNAL[@SECONDS].
func checkWarningSignal(text string) error {
	name, seconds, timed := strings.Cut(text[strings.IndexByte(text, ':')+1:], "@")
	if _, err := process.ParseSignal(name); err != nil || !timed {
		return err
	}
	return checkNumber(seconds)
}

func checkMailEvents(text string) error {
	events := strings.Fields("NONE BEGIN END FAIL REQUEUE ALL INVALID_DEPEND STAGE_OUT ARRAY_TASKS " +
		"TIME_LIMIT TIME_LIMIT_90 TIME_LIMIT_80 TIME_LIMIT_50")
	for event := range strings.SplitSeq(strings.ToUpper(text), ",") {
		if slices.Contains(events, event) {
			return nil // srun lets unknown events pass beside a known one
		}
	}
	return errors.New("give some of " + strings.Join(events, ", "))
}

// checkMoment accepts dates and clock times with the words that srun knows, as in now+2hours.
func checkMoment(text string) error {
	known := strings.Fields("now today tomorrow midnight elevenses noon fika teatime am pm t uts seconds minutes hours days weeks")
	words := strings.FieldsFunc(strings.ToLower(text), func(c rune) bool { return strings.ContainsRune("0123456789+-/.: ", c) })
	unknown := func(word string) bool {
		return !slices.ContainsFunc(known, func(full string) bool { return strings.HasPrefix(full, word) })
	}
	if text == "" || slices.ContainsFunc(words, unknown) {
		return errors.New("give a time such as 16:00, now+1hour or 2030-01-20T12:34")
	}
	return nil
}
