package options

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// This file reads the plain values: numbers, switches, sizes and times.

var errNotNumber = errors.New("give a whole number")

// parseNumber reads a number from zero up that fits in 31 bits.
func parseNumber(text string) (int, error) {
	number, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(text), "+"), 10, 31)
	switch {
	case err == nil:
		return int(number), nil
	case errors.Is(err, strconv.ErrRange):
		return 0, fmt.Errorf("give a number up to %d", math.MaxInt32)
	}
	return 0, errNotNumber
}

func parsePositive(text string) (int, error) {
	number, err := parseNumber(text)
	if errors.Is(err, errNotNumber) || err == nil && number == 0 {
		return 0, errors.New("give a whole number from 1 up")
	}
	return number, err
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "", "yes", "on", "set", "force":
		return true, nil
	case "no", "off":
		return false, nil
	}
	number, err := parseNumber(text)
	if err != nil {
		return false, errors.New("give 1 for on or 0 for off")
	}
	return number != 0, nil
}

// parseMegabytes reads a size such as 500, 8G or 2gb. Kilobytes round up.
func parseMegabytes(text string) (int64, error) {
	text = strings.ToUpper(strings.TrimSpace(text))
	unit := strings.TrimLeft(text, "0123456789")
	number, err := strconv.ParseInt(text[:len(text)-len(unit)], 10, 64)
	power := 1
	if unit != "" {
		power = strings.IndexByte("KMGTP", unit[0])
		unit = unit[1:]
	}
	switch {
	case err != nil || power < 0 || unit != "" && unit != "B" && unit != "IB":
		return 0, errors.New("give a whole number of megabytes, or one with K, M, G or T, such as 1500M")
	case number > 1<<50>>(10*power):
		return 0, errors.New("give at most 1024P")
	}
	return (number<<(10*power) + 1023) / 1024, nil
}

func parseSeconds(text string) (time.Duration, error) {
	seconds, err := parseNumber(text)
	return time.Duration(seconds) * time.Second, err
}

// parseNodeTimeout takes a bare number for seconds, as Slurm's own setting is.
func parseNodeTimeout(text string) (time.Duration, error) {
	timeout, err := parseSeconds(text)
	if strings.Contains(text, ":") {
		timeout, err = ParseTimeLimit(text)
	}
	if err != nil || timeout < time.Second {
		return 0, errors.New("give seconds, M:S or H:M:S, and at least one second")
	}
	return timeout, nil
}

// ParseTimeLimit reads M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. Zero is no limit.
func ParseTimeLimit(text string) (time.Duration, error) {
	if text == "-1" || strings.EqualFold(text, "unlimited") || strings.EqualFold(text, "infinite") {
		return 0, nil
	}
	fields, units := timeFields(text)
	seconds := int64(0)
	for at, field := range fields {
		number, err := parseNumber(field)
		if err != nil || at >= len(units) {
			return 0, errors.New("give minutes, M:S, H:M:S, D-H, D-H:M or D-H:M:S")
		}
		seconds += int64(number) * units[at]
	}
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(seconds, century)) * time.Second, nil
}

// timeFields splits a time, and gives the seconds that each field counts.
func timeFields(text string) (fields []string, units []int64) {
	units = []int64{24 * 3600, 3600, 60, 1}
	if days, clock, found := strings.Cut(text, "-"); found {
		return append([]string{days}, strings.Split(clock, ":")...), units
	}
	fields = strings.Split(text, ":")
	if len(fields) > 2 {
		return fields, units[1:]
	}
	return fields, units[2:]
}
