// The colours, which the terminal and the SVG share.

package picture

import "fmt"

// hue is a light colour that black text is easy to read on, on a light or a dark terminal.
type hue struct {
	ansi int // in the 256-colour table
	rgb  string
}

// hueOf keeps neighbouring ranks far apart in colour.
func hueOf(c cell) hue {
	hues := [...]hue{
		{117, "#8ecbf5"}, {216, "#fdb97d"}, {114, "#98db9a"}, {218, "#f7a8c9"},
		{147, "#b9b0f7"}, {222, "#f5dc72"}, {80, "#72d8cf"}, {210, "#f79c93"},
		{153, "#c3ddf7"}, {180, "#d9b894"}, {149, "#c6e07a"}, {183, "#e2b3f0"},
	}
	return hues[c.hue%len(hues)]
}

const (
	ansiBold   = "1"
	ansiFaint  = "2"
	ansiRed    = "31"
	ansiYellow = "1;33"
)

func ansiOf(c cell) string {
	switch {
	case c.state.hasRanks():
		return fmt.Sprintf("38;5;16;48;5;%d", hueOf(c).ansi)
	case c.state == held, c.state == overlapped:
		return ansiRed
	case c.state == outside:
		return ansiFaint
	}
	return ""
}

// fillOf returns an SVG paint. Other steps' cells have patterns, so they differ without colour too.
func fillOf(c cell) string {
	if c.state.hasRanks() {
		return hueOf(c).rgb
	}
	return [...]string{spare: "#dbe4ee", idle: "#ffffff", held: "url(#held)", overlapped: "url(#overlapped)", outside: "url(#outside)"}[c.state]
}
