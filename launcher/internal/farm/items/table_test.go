package items

import (
	"io"
	"strings"
	"testing"
)

func FuzzTable(f *testing.F) {
	f.Add("title\n\"a\";b\n1;\"x\ny\"\n")
	f.Fuzz(func(t *testing.T, table string) {
		found, err := findLayout(func() io.Reader { return strings.NewReader(table) }, []string{"a"})
		if err != nil {
			return
		}
		for item, err := range found.rows(strings.NewReader(table)) {
			if err == nil && (item.Line == "" || len(item.Values) != 1) {
				t.Errorf("%+v is no row", item)
			}
		}
	})
}
