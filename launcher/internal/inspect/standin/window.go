package standin

// This file is sacct's -S and -E.

import (
	"strconv"
	"strings"
	"time"
)

// window is the time in which a step must have run to be listed. A zero bound is none.
type window struct{ from, to time.Time }

// newWindow has the real command's defaults, by which --state alone asks about this moment.
func newWindow(args arguments, now time.Time) (w window, err error) {
	switch {
	case args.has("starttime"):
		w.from, err = parseMoment(args.last("starttime").value, now)
		if args.has("state") {
			w.to = w.from
		}
	case args.has("jobs"):
	case args.has("state"):
		w.from = now
	default:
		w.from = midnight(now)
	}
	if args.has("endtime") && err == nil {
		w.to, err = parseMoment(args.last("endtime").value, now)
	}
	return w, err
}

func (w window) overlaps(start, end time.Time) bool {
	return end.Unix() >= w.from.Unix() && (w.to.IsZero() || start.Unix() <= w.to.Unix())
}

func midnight(now time.Time) time.Time {
	year, month, day := now.Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.Local)
}

// parseMoment reads today, now, now-2hours, and dates and times in digits.
func parseMoment(value string, now time.Time) (time.Time, error) {
	if offset, isRelative := strings.CutPrefix(value, "now"); isRelative {
		span, err := parseOffset(offset)
		return now.Add(span), err
	}
	if value == "today" {
		return midnight(now), nil
	}
	for _, layout := range []string{dateLayout, "2006-01-02T15:04", time.DateOnly, "010206", "01/02/06", "01.02.06", "01/02/06-15:04", "01/02/06-15:04:05"} {
		for _, spelling := range []string{value, now.Format("2006-01-02T") + value} {
			if at, err := time.ParseInLocation(layout, spelling, time.Local); err == nil {
				return at, nil
			}
		}
	}
	return time.Time{}, errNotOurs
}

func parseOffset(offset string) (time.Duration, error) {
	if offset == "" {
		return 0, nil
	}
	name := strings.TrimLeft(offset, "+-0123456789")
	count, err := strconv.ParseInt(strings.TrimSuffix(offset, name), 10, 32)
	unit := map[string]time.Duration{"": time.Second, "second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": day, "week": 7 * day}[strings.TrimSuffix(name, "s")]
	if err != nil || unit == 0 {
		return 0, errNotOurs
	}
	return time.Duration(count) * unit, nil
}
