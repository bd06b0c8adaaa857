package farm

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"glaunch/launcher/internal/step"
)

func resumed(t *testing.T, log, list string, more ...string) farmResult {
	return each(t, 1, "--resume --joblog="+log+" "+strings.Join(more, " "), list, exitWithLine).run()
}

func logAfter(t *testing.T, list string) string {
	log := t.TempDir() + "/log"
	resumed(t, log, list)
	return log
}

func TestLogFormat(t *testing.T) {
	const times = `\t\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z\t\d+\.\d{3}\t`
	want := regexp.MustCompile(`^# glaunch job log, version 2\nitem\ttry\tstart\tseconds\tstatus\tline\tnode\tstep\treason\tpeak_kb\n` +
		`1\t1` + times + `0\t"a\\t\\"é\\xff"\tn1\t0\texited\t0\n2\t1` + times + `3\t"3"\tn1\t1\texited\t0\n$`)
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
	resumed(t, logAfter(t, "a\nb\nc\n"), "b\na\nc\n", "-J {#}").expect(t, 0, "a b", "1 done before")
}

func TestResumeFromALogCutAtAnyByte(t *testing.T) {
	const list = "a\"\na\"b\nc\n"
	whole, log := contents(logAfter(t, list)), ""
	for size := range len(whole) + 1 {
		log = fileWith(t, whole[:size])
		rows, got := strings.Count(whole[:size], "exited\t0"), resumed(t, log, list)
		if most := strings.Count(whole[:size], "\t\""); got.status != 0 || len(got.ran) > 3-rows || len(got.ran) < 3-most {
			t.Fatalf("cut at %d, %q ran: %s", size, got.ran, got.stderr)
		}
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

func TestALogOfVersion1Resumes(t *testing.T) {
	old := contents("testdata/version-1.log")
	log, link := fileWith(t, old+"4\t1\t2026"), t.TempDir()+"/link"
	_ = os.Symlink(log, link)
	const list = "north.dat\n3\nwest \"é\"\nnew\n"
	resumed(t, link, list).expect(t, 3, "3 new", "2 done before")
	resumed(t, log, list).expect(t, 3, "3", "3 done before")
	rows := strings.Split(strings.TrimSuffix(contents(log), "\n"), "\n")
	for index, row := range strings.Split(old, "\n")[2:5] {
		if rows[index+2] != row+"\t-\t-\t-\t-" || len(rows) != 8 || !strings.HasPrefix(contents(log), "# glaunch job log, version 2\n") {
			t.Fatalf("the log became\n%s", contents(log))
		}
	}
}

func TestWithoutResumeTheLogStartsAfresh(t *testing.T) {
	log := logAfter(t, "a\nb\n")
	each(t, 1, "--joblog="+log, "b\n", succeed).run().expect(t, 0, "b", "")
	resumed(t, log, "a\nb\n").expect(t, 0, "a", "")
}

func TestOtherFilesAreNotOverwritten(t *testing.T) {
	for text, want := range map[string]string{
		"results\n":                            "left as it is",
		strings.Repeat("\n", 9000) + "results": "left as it is",
		"# glaunch job log, version 3\n":       `version "3"`,
	} {
		log := fileWith(t, text)
		if each(t, 1, "--joblog="+log, "a\n", succeed).run().expect(t, 1, "", want); contents(log) != text {
			t.Errorf("%.20q was changed", text)
		}
	}
}

func TestSecondFarmIsLockedOut(t *testing.T) {
	for _, log := range []string{fileWith(t, ""), fileWith(t, contents("testdata/version-1.log"))} {
		each(t, 1, "--resume --joblog="+log, "a\n", func(fakeStep) step.Result {
			resumed(t, log, "b\n").expect(t, 1, "", "another farm")
			return exit(0)
		}).run().expect(t, 0, "a", "")
	}
}

func TestUnwritableLogStartsNothing(t *testing.T) {
	resumed(t, "/dev/full", "a\n").expect(t, 1, "", "no space left")
}
