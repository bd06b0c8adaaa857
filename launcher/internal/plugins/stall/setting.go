package stall

// This file reads --s.

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"glaunch/launcher/internal/options"
)

// setting is how long a step may go without progress.
type setting struct {
	Limit time.Duration // 0 means for ever
	First time.Duration // the limit until the first output, if that is longer
	Match string        // if set, only lines that match it are progress
	Warns bool          // the step goes on after the report
}

func parseSetting(text string) (s setting, err error) {
	parts := strings.Split(text, ",")
	s.Limit, err = options.ParseTimeLimit(parts[0])
	for parts = parts[1:]; len(parts) > 0 && err == nil; {
		length := 1
		switch name, value, _ := strings.Cut(parts[0], "="); {
		case strings.EqualFold(parts[0], "warn"):
			s.Warns = true
		case strings.EqualFold(name, "first"):
			s.First, err = options.ParseTimeLimit(value)
			if err == nil && s.First < s.Limit {
				err = errors.New("first= allows a longer start, so it cannot be shorter than the time before it")
			}
		case strings.EqualFold(name, "match") && s.Match != "":
			err = errors.New("match= can be given once; join the patterns with |")
		case strings.EqualFold(name, "match"): // its commas are its own, up to the next setting
			length = 1 + slices.IndexFunc(append(parts[1:], "warn"), isName)
			_, s.Match, _ = strings.Cut(strings.Join(parts[:length], ","), "=")
			err = checkPattern(s.Match)
		default:
			err = fmt.Errorf("only warn, match=REGEX and first=TIME may follow the time, not %.40q", parts[0])
		}
		parts = parts[length:]
	}
	return s, err
}

func isName(part string) bool {
	part = strings.ToLower(part)
	return part == "warn" || strings.HasPrefix(part, "first=") || strings.HasPrefix(part, "match=")
}

func checkPattern(pattern string) error {
	if pattern == "" {
		return errors.New("match= needs a regular expression, as in match=^step")
	}
	_, err := regexp.Compile(pattern)
	return err
}
