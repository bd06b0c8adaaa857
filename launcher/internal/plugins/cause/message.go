package cause

// This file picks a rank's last error out of its last lines. Output and error often share one pipe, so it goes by the
// words that programs of any kind use, and by what the rank printed all along.

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	burstGap    = 250 * time.Millisecond // between the lines of one message, at most
	quotedLines = 6
	quotedBytes = 400
	// routineCount is how often a line must come, but for its numbers, to be progress.
	routineCount = 3
)

// severity is how surely words tell of a failure.
type severity int

const (
	silent severity = iota
	plain           // any other line than progress and warnings
	grave           // "error" or "cannot", which programs also say before they go on
	fatal           // an exception, an assertion, an abort
)

// message is a rank's last words.
type message struct {
	Severity severity
	At       time.Duration
	Key      string   // the line by which it is compared with other ranks'
	Lines    []string // to quote
}

// ratedLine has the severity silent if it is no evidence.
type ratedLine struct {
	line
	severity severity
	routine  bool
}

// lastMessage returns the last burst of lines that tells of an error, or else the last that says anything new.
func lastMessage(lines []line) message {
	rated := rate(lines)
	last := lastAtLeast(rated, grave)
	if last < 0 || wentOn(rated[last+1:]) {
		rated = rated[last+1:]
		last = lastAtLeast(rated, plain)
	}
	if last < 0 || wentOn(rated[last+1:]) {
		return message{}
	}
	first, end := last, last+1
	for first > 0 && rated[first].at-rated[first-1].at <= burstGap {
		first--
	}
	for end < len(rated) && rated[end].at-rated[end-1].at <= burstGap {
		end++
	}
	return summarize(slices.DeleteFunc(rated[first:end], func(l ratedLine) bool { return l.severity == silent }))
}

func lastAtLeast(lines []ratedLine, least severity) int {
	for index, l := range slices.Backward(lines) {
		if l.severity >= least {
			return index
		}
	}
	return -1
}

// wentOn tells whether progress followed for a while. Progress that comes all at once was only flushed at the exit.
func wentOn(later []ratedLine) bool {
	progress := slices.DeleteFunc(slices.Clone(later), func(l ratedLine) bool { return !l.routine })
	return len(progress) >= routineCount && progress[len(progress)-1].at-progress[0].at > burstGap
}

// summarize takes the last of a burst's worst lines for its key. Python puts it after the calls, and C++ before them.
func summarize(burst []ratedLine) message {
	worst := slices.MaxFunc(burst, func(a, b ratedLine) int { return int(a.severity - b.severity) }).severity
	key := lastAtLeast(burst, worst)
	first := slices.IndexFunc(burst, func(l ratedLine) bool { return l.severity >= min(worst, grave) })
	if isIndented(burst[key].text) || strings.HasSuffix(burst[key].text, ":") { // an exception with a name like any other
		key = len(burst) - 1
	}
	onset := slices.IndexFunc(burst, func(l ratedLine) bool { return l.severity == worst })
	found := message{Severity: worst, At: burst[onset].at, Key: clip(burst[key].text)}
	end := min(len(burst), max(key+2, first+quotedLines))
	for _, l := range burst[max(0, end-quotedLines):end] {
		found.Lines = append(found.Lines, clip(l.text))
	}
	return found
}

func clip(text string) string {
	if len(text) > quotedBytes {
		return strings.ToValidUTF8(text[:quotedBytes], "") + "..."
	}
	return text
}

func isIndented(text string) bool {
	return strings.HasPrefix(text, " ") || strings.HasPrefix(text, "\t")
}

func rate(lines []line) []ratedLine {
	shapes, counts := make([]string, len(lines)), map[string]int{}
	for index, l := range lines {
		shapes[index] = strings.Join(wordsOf(l.text), " ")
		counts[shapes[index]]++
	}
	rated, inWarning := make([]ratedLine, len(lines)), false
	for index, l := range lines {
		level, warns := severityOf(l.text)
		inWarning = warns || inWarning && isIndented(l.text) && l.at-lines[index-1].at <= burstGap
		routine := counts[shapes[index]] >= routineCount && level < fatal && !isIndented(l.text)
		if inWarning || routine || !strings.ContainsFunc(l.text, unicode.IsLetter) {
			level = silent
		}
		rated[index] = ratedLine{l, level, routine && shapes[index] != ""}
	}
	return rated
}

// wordsOf leaves out what differs from rank to rank and from moment to moment: numbers, addresses and host names.
func wordsOf(text string) []string {
	words := strings.FieldsFunc(text, func(char rune) bool { return !unicode.IsLetter(char) && !unicode.IsDigit(char) })
	return slices.DeleteFunc(words, func(word string) bool { return strings.ContainsFunc(word, unicode.IsDigit) })
}

// severityOf lets a line that calls itself a warning be one, whatever it goes on to say.
func severityOf(text string) (level severity, warns bool) {
	if start := strings.TrimLeft(text, "["); len(start) > 4 && strings.Contains("WI", start[:1]) && strings.Trim(start[1:4], "0123456789") == "" {
		return silent, true // "W0412 10:03:55", as Google's logging and PyTorch write it
	}
	level = plain
	previous := ""
	for _, word := range wordsOf(text) {
		lower := strings.ToLower(word)
		switch {
		case level == plain && (strings.Contains(lower, "warn") || slices.Contains([]string{"info", "debug", "note", "notice", "deprecated"}, lower)):
			return silent, true
		case slices.Contains([]string{"traceback", "fatal", "panic", "panicked", "abort", "aborted", "aborting", "assertion", "segmentation"}, lower),
			strings.HasSuffix(lower, "exception"), len(word) > len("Error") && strings.HasSuffix(word, "Error"):
			return fatal, false
		case slices.Contains([]string{"error", "failed", "failure", "cannot", "unable", "invalid", "denied", "exceeded", "killed", "refused"}, lower),
			slices.Contains([]string{"could not", "no such", "not found"}, previous+" "+lower):
			level = grave
		}
		previous = lower
	}
	return level, false
}

// alike tells whether two lines have more than half of their words in common.
func alike(a, b []string) bool {
	common := 0
	for _, word := range a {
		if _, found := slices.BinarySearch(b, word); found {
			common++
		}
	}
	return 2*common > len(a)+len(b)-common || len(a)+len(b) == 0
}

// vocabulary is the form in which alike compares lines.
func vocabulary(text string) []string {
	return slices.Compact(slices.Sorted(slices.Values(wordsOf(text))))
}

// cutLabel takes off the "[rank3]: " that PyTorch puts before a worker's error. The rank is -1 if there is none.
func cutLabel(text string) (rank int, rest string) {
	before, after, _ := strings.Cut(text, "[rank")
	digits, rest, closed := strings.Cut(after, "]:")
	rank, err := strconv.Atoi(digits)
	if !closed || err != nil || before != "" && !strings.HasSuffix(before, "]:") { // torchrun --tee adds a label of its own
		return -1, text
	}
	return rank, strings.TrimPrefix(rest, " ")
}
