package farm

import (
	"context"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"
)

func resumed(t *testing.T, log, list string, templates ...string) outcome {
	config := configFor(t, list, 1, exitWithLine)
	config.Options.JobLog, config.Options.Resume, config.Templates = log, true, templates
	return runFarm(t.Context(), t, config)
}

func logAfter(t *testing.T, list string) string {
	log := t.TempDir() + "/log"
	resumed(t, log, list)
	return log
}

func TestLogFormat(t *testing.T) {
	const times = `\t\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z\t\d+\.\d{3}\t`
	want := regexp.MustCompile(`^# glaunch job log, version 1\nitem\ttry\tstart\tseconds\tstatus\tline\n` +
		`1\t1` + times + `0\t"a\\t\\"é\\xff"\n2\t1` + times + `3\t"3"\n$`)
	if got := contents(logAfter(t, "a\t\"é\xff\n3\n")); !want.MatchString(got) {
		t.Errorf("the log is\n%s", got)
	}
}

func TestResumeRunsWhatDidNotSucceed(t *testing.T) {
	log := logAfter(t, "a\n3\nb\n")
	resumed(t, log, "a\n3\nb\nc\n").expect(t, 3, "3 c", "4 items: 1 succeeded, 1 failed, 2 done before")
	resumed(t, log, "a\nb\nc\n").expect(t, 0, "", "3 items: 0 succeeded, 3 done before")
}

func TestResumeAfterTheListWasEdited(t *testing.T) {
	resumed(t, logAfter(t, "a\nb\nb\nc\n"), "new\nc\nb\nb\nb\na\n").expect(t, 0, "b new", "4 done before")
	resumed(t, logAfter(t, "a\nb\nc\n"), "b\na\nc\n", "out.{#}").expect(t, 0, "a b", "1 done before")
}

func TestResumeFromALogCutAtAnyByte(t *testing.T) {
	const list = "a\"\na\"b\nc\n"
	whole, log := contents(logAfter(t, list)), ""
	for size := range len(whole) + 1 {
		log = fileWith(t, whole[:size])
		rows := max(strings.Count(whole[:min(size+1, len(whole))], "\n")-2, 0)
		resumed(t, log, list).expect(t, 0, strings.Join(strings.Fields(list)[rows:], " "), "")
		if again := resumed(t, log, list); len(again.ran) > 0 || strings.Contains(again.stderr, "warning") {
			t.Fatalf("cut at %d, the mended log reruns %q: %s\n%s", size, again.ran, again.stderr, contents(log))
		}
	}
}

func TestResumeFromAnUntidyOrDamagedLog(t *testing.T) {
	whole := contents(logAfter(t, "a\nb\nc\n"))
	resumed(t, fileWith(t, "\ufeff\n"+strings.ReplaceAll(whole, "\n", " \r\n\r\n")), "a\nb\nc\n").expect(t, 0, "", "3 done before")
	resumed(t, fileWith(t, strings.Replace(whole, `"b"`, "\x00\x00", 1)), "a\nb\nc\n").expect(t, 0, "b", "1 damaged row")
	resumed(t, fileWith(t, whole+strings.Repeat("\x00", 4096)), "a\nb\nc\nd\n").expect(t, 0, "d", "3 done before")
}

func TestWithoutResumeTheLogStartsAfresh(t *testing.T) {
	config := configFor(t, "b\n", 1, succeed)
	config.Options.JobLog = logAfter(t, "a\nb\n")
	runFarm(t.Context(), t, config).expect(t, 0, "b", "")
	resumed(t, config.Options.JobLog, "a\nb\n").expect(t, 0, "a", "")
}

func TestOtherFilesAreNotOverwritten(t *testing.T) {
	for text, want := range map[string]string{
		"results\n":                            "left as it is",
		strings.Repeat("\n", 9000) + "results": "left as it is",
		"# glaunch job log, version 2\n":       `version "2"`,
	} {
		config := configFor(t, "a\n", 1, succeed)
		config.Options.JobLog = fileWith(t, text)
		runFarm(t.Context(), t, config).expect(t, 1, "", want)
		if contents(config.Options.JobLog) != text {
			t.Errorf("%.20q was changed", text)
		}
	}
}

func TestSecondFarmIsLockedOut(t *testing.T) {
	log := fileWith(t, "")
	config := configFor(t, "a\n", 1, func(context.Context, Item, io.Writer, io.Writer) (int, error) {
		resumed(t, log, "b\n").expect(t, 1, "", "another farm")
		return 0, nil
	})
	config.Options.JobLog = log
	runFarm(t.Context(), t, config).expect(t, 0, "a", "")
}

func TestUnwritableLogStartsNothing(t *testing.T) {
	resumed(t, "/dev/full", "a\n").expect(t, 1, "", "no space left")
}

func FuzzRow(f *testing.F) {
	f.Add("a\t\"b\\\xff", 3)
	f.Fuzz(func(t *testing.T, line string, status int) {
		parseRow(line)
		row := strings.TrimSuffix(string(attempt{Item{5, line}, 1, time.Unix(0, 0), time.Second, status}.row()), "\n")
		if item, got, ok := parseRow(row); !ok || item != (Item{5, line}) || got != status {
			t.Errorf("%q reads as %v, %d, %v", row, item, got, ok)
		}
		for size := range min(len(row), 200) {
			if _, _, ok := parseRow(row[:size]); ok {
				t.Errorf("the torn row %q passes", row[:size])
			}
		}
	})
}
