package process

import (
	"syscall"
	"testing"
)

func TestParseSignal(t *testing.T) {
	for text, want := range map[string]syscall.Signal{
		"TERM": 15, "sigterm": 15, " SIGKILL ": 9, "2": 2, "+2": 2, "64": 64, "65": 0, "0": 0, "-9": 0, "": 0, "SIG": 0, "TERMINATE": 0,
	} {
		got, err := ParseSignal(text)
		if got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}
