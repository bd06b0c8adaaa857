package streams

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	widestPadding = 10
	nodeFields    = "tnNu"
	fields        = nodeFields + "jsJAabrxS"
)

// Names are the values of a file name's % patterns.
type Names struct {
	Job, ArrayJob, ArrayIndex string
	UniqueJob, Restarts       string
	JobName, User             string
	Step                      int
	Rank, NodeIndex           int
	Node                      string
}

// Pattern is a file's name, in pieces of plain text and fields.
type Pattern []Piece

// Piece is text, or else the letter of a field.
type Piece struct {
	Text  string
	Field byte
	Width int
}

// ParsePattern finds a name's % fields. A backslash anywhere turns them off, and is dropped.
func ParsePattern(name string) (pattern Pattern) {
	if strings.Contains(name, `\`) {
		return Pattern{{Text: strings.ReplaceAll(name, `\`, "")}}
	}
	for text := ""; ; {
		before, after, found := strings.Cut(name, "%")
		text += before
		if !found {
			return append(pattern, Piece{Text: text})
		}
		rest := strings.TrimLeft(after, "0123456789")
		width, _ := strconv.Atoi(after[:len(after)-len(rest)]) // none gives 0, and too many the maximum
		switch {
		case strings.HasPrefix(rest, "%"):
			text, name = text+"%", rest[1:]
		case rest != "" && strings.IndexByte(fields, rest[0]) >= 0:
			pattern = append(pattern, Piece{Text: text}, Piece{Field: rest[0], Width: min(width, widestPadding)})
			text, name = "", rest[1:]
		default:
			text, name = text+"%", after
		}
	}
}

// MapText returns the pattern with its plain text rewritten. What rewrite puts in stays plain text.
func (p Pattern) MapText(rewrite func(string) string) Pattern {
	p = slices.Clone(p)
	for index := range p {
		p[index].Text = rewrite(p[index].Text)
	}
	return p
}

// String spells the pattern as srun reads it.
func (p Pattern) String() string {
	var name strings.Builder
	for _, piece := range p {
		name.WriteString(strings.ReplaceAll(piece.Text, "%", "%%"))
		if piece.Field != 0 {
			fmt.Fprintf(&name, "%%%.0d%c", piece.Width, piece.Field)
		}
	}
	return name.String()
}

// PerTask tells whether a pattern can name different files for different tasks, which the nodes then open.
func (p Pattern) PerTask() bool {
	return slices.ContainsFunc(p, func(piece Piece) bool { return strings.IndexByte(nodeFields, piece.Field) >= 0 })
}

// Expand fills in the fields.
func (p Pattern) Expand(names Names) string {
	var name strings.Builder
	for _, piece := range p {
		name.WriteString(piece.Text + names.value(piece.Field, piece.Width))
	}
	return name.String()
}

func (n Names) value(field byte, width int) string {
	padded := func(number string) string { return fmt.Sprintf("%0*s", width, number) }
	switch field {
	case 'j':
		return padded(n.Job)
	case 's':
		return padded(strconv.Itoa(n.Step))
	case 'J':
		return padded(n.Job) + "." + strconv.Itoa(n.Step)
	case 'A':
		return padded(n.ArrayJob)
	case 'a':
		return padded(n.ArrayIndex)
	case 'b':
		return padded(n.ArrayIndex[max(0, len(n.ArrayIndex)-1):])
	case 't':
		return padded(strconv.Itoa(n.Rank))
	case 'n':
		return padded(strconv.Itoa(n.NodeIndex))
	case 'r':
		return padded(n.Restarts)
	case 'N':
		return n.Node
	case 'u':
		return n.User
	case 'x':
		return n.JobName
	case 'S':
		return n.UniqueJob
	}
	return ""
}
