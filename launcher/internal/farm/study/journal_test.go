package study

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/farm/share"
	"glaunch/launcher/internal/sys/streams"
)

// finish writes each line's output, and the rows of those without a "?".
func finish(s *Study, results, lines string) {
	for number, line := range strings.Fields(lines) {
		name, unlogged := strings.CutSuffix(line, "?")
		item, output := items.Item{Number: number + 1, Line: name, ID: items.Hash(name)}, &streams.Spool{Limit: 2}
		must(output.Write([]byte("<" + name + ">")))
		check(s.AddResult(must(s.OutputPath(results)), item.ID, output))
		output.Reset()
		if !unlogged {
			check(s.Record(items.Row{Item: item}))
		}
	}
}

// die leaves what others find once they have given a farm up.
func die(s *Study) {
	s.stopReleasing()
	check(s.membership.Update(func(state *share.State, self *share.Member) error { state.Remove(self.Name); return nil }))
	s.membership.Close()
}

func TestOutputWithoutARowIsTakenOut(t *testing.T) {
	for _, c := range []struct{ lines, changed, want string }{
		{"a b? c?", "", "<a>"},
		{"a b? c d? e", "", "<a><c><e>"},
		{"a b? c?", "<a><b><c", "<a>"},
		{"a b?", "<a><b>the user's", "<a>the user's"},
		{"a b?", "<a>no", "<a>no"},
		{"b a?", "<a><b>", "<a><b>"},
	} {
		config, results := resuming(t.TempDir()+"/log"), fileWith(t, "")
		killed := open(config)
		finish(killed, results, c.lines)
		die(killed)
		if c.changed != "" {
			check(os.WriteFile(results, []byte(c.changed), 0o600))
		}
		check(open(config).Close())
		expect(t, contents(results), c.want)
	}
}

func TestAFarmThatEndsTakesOutItsOwn(t *testing.T) {
	s, results := open(resuming(t.TempDir()+"/log")), fileWith(t, "")
	finish(s, results, "a b? c")
	check(s.Close())
	expect(t, contents(results), "<a><c>")
}

func TestAnItemThatAnotherFarmDidAgainIsThereOnce(t *testing.T) {
	config, results := resuming(t.TempDir()+"/log"), fileWith(t, "")
	keeper := open(config)
	second, survivor := open(config), open(config)
	finish(keeper, results, "a b?")
	finish(second, results, "c? d")
	die(keeper)
	die(second)
	finish(survivor, results, "b c")
	check(survivor.Close())
	if got := contents(results); got != "<a><d><b><c>" && got != "<a><b><c><d>" {
		t.Error(got)
	}
}

func TestAPartIsAddedOnceWhereverAKillStoppedThat(t *testing.T) {
	for before, want := range map[string]string{"<a>": "<a><b><c>", "<a><b><": "<a><b><c>", "<a><b><c>x": "<a><b><c>x", "<a><x>": "<a><x><b><c>"} {
		config, results := resuming(t.TempDir()+"/log"), fileWith(t, before)
		runAll(config, "a")
		check(os.WriteFile(begunAt(filepath.Join(folderOf(config.JobLog), "dead.1"), 3), []byte(firstLine(results)+"<b><c>"), 0o600))
		runAll(config, "a")
		expect(t, contents(results), want)
	}
}
