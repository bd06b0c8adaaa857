package standin

// This file is squeue's -o, -O and -S.

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	defaultStepFormat = "%.15i %.8j %.9P %.8u %.9M %N"
	everyStepField    = "%b|%i|%j|%l|%u|%A|%M|%N|%P|%S|%U|"
	defaultFieldWidth = 20
)

// fieldOfLetter gives -O's name for a letter of -o or -S.
func fieldOfLetter(letter string) string {
	return map[string]string{
		"A": "numtasks", "b": "tres-per-step", "i": "stepid", "j": "stepname", "l": "timelimit", "M": "timeused",
		"N": "nodes", "P": "partition", "S": "starttime", "u": "username", "U": "userid",
	}[letter]
}

type queueColumn struct {
	field, suffix string
	width         int // 0 for as wide as it takes
	right         bool
}

type queueLayout struct {
	prefix  string
	columns []queueColumn
}

func newQueueLayout(args arguments) (queueLayout, error) {
	switch format := args.last("format", "Format"); {
	case args.has("format") && args.has("Format"):
		return queueLayout{}, errNotOurs
	case format.name == "Format":
		return parseNamedFields(format.value)
	case format.value == "%all":
		return parseLetters(everyStepField)
	case format.name == "format":
		return parseLetters(format.value)
	}
	return parseLetters(defaultStepFormat)
}

func parseLetters(format string) (layout queueLayout, err error) {
	parts, shape := strings.Split(format, "%"), regexp.MustCompile(`(?s)^(\.?)(\d{0,4})(.)(.*)$`)
	layout.prefix = parts[0]
	for _, part := range parts[1:] {
		match := shape.FindStringSubmatch(part)
		if match == nil || fieldOfLetter(match[3]) == "" {
			return layout, errNotOurs
		}
		layout.columns = append(layout.columns, queueColumn{fieldOfLetter(match[3]), match[4], number(match[2]), match[1] != ""})
	}
	return layout, nil
}

func parseNamedFields(format string) (layout queueLayout, err error) {
	shape := regexp.MustCompile(`(?s)^([\w-]+)(:(\.?)(\d{0,4})(.*))?$`)
	for _, part := range splitList(format) {
		match := shape.FindStringSubmatch(part)
		if match == nil {
			return layout, errNotOurs
		}
		width := number(match[4])
		if match[2] == "" {
			width = defaultFieldWidth
		}
		layout.columns = append(layout.columns, queueColumn{strings.ToLower(match[1]), match[5], width, match[3] != ""})
	}
	return layout, nil
}

func (l queueLayout) fields() (names []string) {
	for _, column := range l.columns {
		names = append(names, column.field)
	}
	return names
}

func (l queueLayout) line(r row) string {
	line := l.prefix
	for _, column := range l.columns {
		value := r[column.field]
		if column.width > 0 {
			value = pad(value[:min(len(value), column.width)], column.width, column.right)
		}
		line += value + column.suffix
	}
	return line + "\n"
}

// pad counts bytes, as Slurm's commands do.
func pad(value string, width int, right bool) string {
	spaces := strings.Repeat(" ", max(0, width-len(value)))
	if right {
		return spaces + value
	}
	return value + spaces
}

type sortKey struct {
	field string
	sign  int // -1 for falling
}

func parseSortKeys(list string) (keys []sortKey, fields []string, err error) {
	sign := 1
	for _, char := range list {
		switch field := fieldOfLetter(string(char)); {
		case char == '-':
			sign = -1
		case char == '+', char == ',':
			sign = 1
		case field == "":
			return nil, nil, errNotOurs
		case char == 'j', char == 'A', char == 'b': // the real command takes these, and leaves the order alone
		default:
			keys, fields = append(keys, sortKey{field, sign}), append(fields, field)
		}
	}
	return keys, fields, nil
}

// compareRows falls back on the order in which the steps started.
func compareRows(keys []sortKey, a, b row) int {
	for _, key := range keys {
		if order := key.compare(a[key.field], b[key.field]); order != 0 {
			return key.sign * order
		}
	}
	return cmp.Or(compareText(a["jobid"], b["jobid"]), compareSteps(stepOf(a["stepid"]), stepOf(b["stepid"])))
}

func (k sortKey) compare(a, b string) int {
	switch k.field {
	case "username", "partition":
		return cmp.Compare(a, b)
	case "timeused", "timelimit": // UNLIMITED comes last
		return cmp.Or(cmp.Compare(strings.Count(a, "U"), strings.Count(b, "U")), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	}
	return compareText(a, b)
}

// compareText orders runs of digits by their values, and so 7.9 before 7.10 before 7.batch.
func compareText(a, b string) int { return slices.Compare(paddedRuns(a), paddedRuns(b)) }

func paddedRuns(value string) (runs []string) {
	for value != "" {
		rest := strings.TrimLeft(value, "0123456789")
		if rest == value {
			runs, value = append(runs, value[:1]), value[1:]
		} else {
			runs, value = append(runs, fmt.Sprintf("%020s", value[:len(value)-len(rest)])), rest
		}
	}
	return runs
}
