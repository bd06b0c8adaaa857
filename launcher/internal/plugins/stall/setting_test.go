package stall

import (
	"testing"
	"time"
)

func TestSettingsComeInAnyOrder(t *testing.T) {
	for text, want := range map[string]setting{
		"0":                               {},
		"0:30,WARN":                       {Limit: 30 * time.Second, Warns: true},
		"5,first=30,match=loss=\\d{1,3},": {Limit: 5 * time.Minute, First: 30 * time.Minute, Match: "loss=\\d{1,3},"},
		"5,match=a,b,warn,first=6":        {Limit: 5 * time.Minute, First: 6 * time.Minute, Match: "a,b", Warns: true},
	} {
		if got, err := parseSetting(text); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"soon", ",warn", "1,loud", "1,", "1,match", "1,match=", "1,match=(", "1,match=a,match=b", "1,first", "5,first=1"} {
		if got, err := parseSetting(text); err == nil {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}
