package items

import "testing"

func FuzzRow(f *testing.F) {
	f.Add("a\t\"b\\\xff", 3)
	f.Fuzz(func(t *testing.T, line string, status int) {
		ParseRow(line)
		written := string(new(Row{Item: Item{Number: 5, ID: Hash(line), Line: line}, Status: status, Output: line}).AppendTo(nil))
		for cut := range min(len(written), 200) {
			row, ok := ParseRow(written[:len(written)-1-cut])
			if ok != (cut == 0) || ok && (row.Number != 5 || row.ID != Hash(line) || row.Line != line || row.Status != status || row.Output != line) {
				t.Errorf("%q without %d bytes reads as %v, %v", written, cut, row, ok)
			}
		}
	})
}

func TestIDsNeverChange(t *testing.T) {
	if got := Hash("abc"); got != 0xba7816bf8f01cfea {
		t.Errorf("got %x", got)
	}
}
