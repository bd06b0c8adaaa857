package streams

import (
	"fmt"
	"strconv"
	"strings"
)

const widestPadding = 10

// Names are the values of a file name's % patterns.
type Names struct {
	Job, ArrayJob, ArrayIndex string
	UniqueJob, Restarts       string
	JobName, User             string
	Step                      int
	Rank, NodeIndex           int
	Node                      string
}

// PerTask tells whether a pattern can name different files for different tasks, which the nodes then open.
func PerTask(pattern string) bool {
	names := Names{Rank: 1, NodeIndex: 1, Node: "node", User: "user"}
	return Expand(pattern, names) != Expand(pattern, Names{})
}

// Expand fills in a file name's patterns. A backslash anywhere turns them off, and is dropped.
func Expand(pattern string, names Names) string {
	if strings.Contains(pattern, `\`) {
		return strings.ReplaceAll(pattern, `\`, "")
	}
	var name strings.Builder
	for {
		before, after, found := strings.Cut(pattern, "%")
		name.WriteString(before)
		if !found {
			return name.String()
		}
		letter := strings.TrimLeft(after, "0123456789")
		width, _ := strconv.Atoi(after[:len(after)-len(letter)]) // none gives 0, and too many the maximum
		value, known := names.value(letter, min(width, widestPadding))
		if known {
			pattern = letter[1:]
		} else {
			value, pattern = "%", after
		}
		name.WriteString(value)
	}
}

func (n Names) value(letter string, width int) (value string, known bool) {
	padded := func(number string) string { return fmt.Sprintf("%0*s", width, number) }
	switch letter[:min(1, len(letter))] {
	case "%":
		return "%", true
	case "\x00": // how a farm's line holds a backslash; no command line can spell it
		return `\`, true
	case "j":
		return padded(n.Job), true
	case "s":
		return padded(strconv.Itoa(n.Step)), true
	case "J":
		return padded(n.Job) + "." + strconv.Itoa(n.Step), true
	case "A":
		return padded(n.ArrayJob), true
	case "a":
		return padded(n.ArrayIndex), true
	case "b":
		return padded(n.ArrayIndex[max(0, len(n.ArrayIndex)-1):]), true
	case "t":
		return padded(strconv.Itoa(n.Rank)), true
	case "n":
		return padded(strconv.Itoa(n.NodeIndex)), true
	case "r":
		return padded(n.Restarts), true
	case "N":
		return n.Node, true
	case "u":
		return n.User, true
	case "x":
		return n.JobName, true
	case "S":
		return n.UniqueJob, true
	}
	return "", false
}
