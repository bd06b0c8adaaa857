package hostlist

import "testing"

func TestIndexMatchesShortAndFullNames(t *testing.T) {
	index := NewIndex([]string{"n1", "n2.lab.example", "twin.a", "twin.b", "10.0.0.1", "10"})
	for name, want := range map[string]int{
		"n1": 0, "N1.Lab.example.": 0, "n2": 1, "n2.lab.example": 1, "twin.b": 3, "10.0.0.1": 4,
		"n2.elsewhere": -1, "twin": -1, "10.0.0.2": -1, "n3": -1, "": -1,
	} {
		if at, found := index.Find(name); found != (want >= 0) || found && at != want {
			t.Errorf("%q: got %d, %t; want %d", name, at, found, want)
		}
	}
}
