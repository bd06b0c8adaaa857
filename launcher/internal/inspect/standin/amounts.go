package standin

// This file writes times and sizes as Slurm's commands do.

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"glaunch/launcher/internal/sys/text"
)

const (
	day        = 24 * time.Hour
	dateLayout = "2006-01-02T15:04:05"
	sizeUnits  = "KMGTP"
)

// fullClock reads as 00:04:05 or 2-00:04:05.
func fullClock(span time.Duration) string {
	span = max(span, 0)
	clock := time.Time{}.Add(span % day).Format(time.TimeOnly)
	if span >= day {
		return fmt.Sprintf("%d-%s", span/day, clock)
	}
	return clock
}

// shortClock is squeue's, without leading zeros.
func shortClock(span time.Duration) string {
	if span >= day {
		return fullClock(span)
	}
	return text.Clock(span)
}

// cpuClock has milliseconds below an hour.
func cpuClock(span time.Duration) string {
	if span <= 0 || span >= time.Hour {
		return fullClock(span)
	}
	return time.Time{}.Add(span).Format("04:05.000")
}

// date follows SLURM_TIME_FORMAT.
func (c *call) date(at time.Time) string {
	at = at.Local()
	switch format := c.Env.Get("SLURM_TIME_FORMAT"); {
	case format == "relative":
		return at.Format(relativeLayout(at, c.now))
	case strings.Contains(format, "%"):
		return strftime(format, at)
	}
	return at.Format(dateLayout)
}

func relativeLayout(at, now time.Time) string {
	switch at.Format(time.DateOnly) {
	case now.Format(time.DateOnly):
		return time.TimeOnly
	case now.AddDate(0, 0, -1).Format(time.DateOnly):
		return "Ystday 15:04"
	}
	return "2 Jan 15:04"
}

func strftime(format string, at time.Time) string {
	conversions := []string{"%%", "%", "%s", strconv.FormatInt(at.Unix(), 10)}
	for letter, layout := range map[string]string{
		"Y": "2006", "y": "06", "m": "01", "d": "02", "e": "_2", "j": "002", "H": "15", "I": "03", "M": "04", "S": "05", "p": "PM",
		"a": "Mon", "A": "Monday", "b": "Jan", "B": "January", "z": "-0700", "Z": "MST",
		"F": time.DateOnly, "T": time.TimeOnly, "X": time.TimeOnly, "R": "15:04", "D": "01/02/06", "x": "01/02/06", "c": time.ANSIC,
	} {
		conversions = append(conversions, "%"+letter, at.Format(layout))
	}
	return strings.NewReplacer(conversions...).Replace(format)
}

// units is the user's wish for sizes: a letter of sizeUnits, or none.
type units struct {
	letter string
	raw    bool
}

// size takes a larger unit for as long as that is exact to a half. from is the place of the amount's unit in sizeUnits.
func (u units) size(amount int64, from int) string {
	value, to := float64(amount), from
	switch {
	case amount == 0:
		return "0"
	case u.letter != "":
		to = strings.Index(sizeUnits, u.letter)
		value *= math.Pow(1024, float64(from-to))
	case !u.raw:
		for ; value >= 1024 && math.Mod(value, 512) == 0 && to < len(sizeUnits)-1; to++ {
			value /= 1024
		}
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 2, 64), ".00") + sizeUnits[to:to+1]
}

// measured is size for the kilobytes that tasks used, of which the raw form is bytes.
func (u units) measured(kilobytes int64) string {
	if u.raw && u.letter == "" {
		return strconv.FormatInt(kilobytes<<10, 10)
	}
	return u.size(kilobytes, 0)
}

// resources is the AllocTRES field.
func (u units) resources(s *step) string {
	parts := []string{"cpu=" + strconv.Itoa(s.CPUs)}
	if s.GPUs > 0 {
		parts = append(parts, "gres/gpu="+strconv.Itoa(s.GPUs))
	}
	if s.MemoryMB > 0 {
		parts = append(parts, "mem="+u.size(s.MemoryMB, 1))
	}
	return strings.Join(append(parts, "node="+strconv.Itoa(len(expand(s.Nodes)))), ",")
}

// limit is a step's time limit, which Slurm keeps in whole minutes.
func (s *step) limit() time.Duration {
	return time.Duration(math.Ceil(s.TimeLimitSeconds/60)) * time.Minute
}
