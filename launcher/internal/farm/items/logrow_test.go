package items

import "testing"

func FuzzRow(f *testing.F) {
	f.Add("a\t\"b\\\xff", 3)
	f.Fuzz(func(t *testing.T, line string, status int) {
		parseRow(line)
		logged := Row{Item: Item{Number: 5, Line: line}, Status: status}
		row := string(logged.appendTo(nil))
		for size := range min(len(row), 200) {
			item, got, ok := parseRow(row[:len(row)-1-size])
			if ok && (item.Number != 5 || item.Line != line || got != status) || !ok && size == 0 {
				t.Errorf("%q without %d bytes reads as %v, %d, %v", row, size, item, got, ok)
			}
		}
	})
}
