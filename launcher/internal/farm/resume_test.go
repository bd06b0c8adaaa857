package farm

import (
	"regexp"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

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
	want := regexp.MustCompile(`^# glaunch job log, version 3 {"command":"app",.*}\nitem\ttry\tstart\tseconds\tstatus\tline\tnode\tstep\treason\tpeak_kb\tid\toutcome\toutput\n` +
		`1\t1` + times + `0\t"a\\t\\"é\\xff"\tn1\t0\texited\t-\t\w+\tdone\t""\n2\t1` + times + `3\t"3"\tn1\t1\texited\t-\t4e07408562bedb8b\tfailed\t""\n$`)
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
	resumed(t, logAfter(t, "a\nb\nc\n"), "b\na\nc\n", "-J {#}").expect(t, 0, "", "3 done before")
}

func TestResumeComparesTheWorkButNotTheResources(t *testing.T) {
	log := logAfter(t, "a\n")
	resumed(t, log, "a\n", "-t 5 --mem=10").expect(t, 0, "", "1 done before")
	resumed(t, log, "a\n", "--export=ALL,A=1").expect(t, 1, "", "another -D, -i or --export")
	resumed(t, log, "a\n", "nice").expect(t, 1, "", "another command, app;")
	resumed(t, log, "a\n", "--same-work nice").expect(t, 0, "", "1 done before")
}

// The first farm claims far ahead while its items are quick, and then meets a slow one.
func TestClaimsThatWaitGoToOtherFarms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		line, slow := "--resume --joblog="+t.TempDir()+"/log", make(chan bool)
		first := each(t, 1, line, numbers(40), func(r fakeStep) step.Result {
			if r.Item.Number == 10 {
				slow <- true
				time.Sleep(time.Minute)
			}
			return exit(0)
		})
		ended := make(chan farmResult)
		go func() { ended <- first.run() }()
		<-slow
		each(t, 1, line, numbers(40), succeed).run().expect(t, 0, "*", "40 items: 30 succeeded")
		(<-ended).expect(t, 0, "*", "10 succeeded, 30 done by other jobs")
	})
}

func TestUnwritableLogStartsNothing(t *testing.T) {
	resumed(t, "/dev/full", "a\n").expect(t, 1, "", "no space left")
}

func TestOutputOfAnItemThatTheJobsSignalMayHaveEndedIsNotKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results := fileWith(t, "")
		line := "--resume --joblog=" + t.TempDir() + "/log -o " + results
		first := each(t, 1, line, "a\nb\nc\n", nil)
		first.SignalLag = time.Second
		first.program = func(r fakeStep) step.Result {
			time.Sleep(map[string]time.Duration{"b": time.Minute}[r.Item.Line])
			if r.Item.Line == "c" {
				first.signals <- toJob(syscall.SIGTERM)
			}
			return echo(r)
		}
		first.run().expect(t, 143, "a b c", "")
		each(t, 1, line, "a\nb\nc\n", echo).run().expect(t, 0, "b c", "")
		if got := contents(results); got != "a\nb\nc\n" {
			t.Errorf("the results are %q", got)
		}
	})
}
