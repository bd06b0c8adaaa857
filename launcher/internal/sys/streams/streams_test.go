package streams

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestRanksKeepTheirBytesAndNeverShareALine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var framer Framer
		var merged bytes.Buffer
		ranks := make([]Lines, 3)
		written := make([]string, len(ranks))
		for rank := range ranks {
			ranks[rank] = Lines{Label: fmt.Sprintf("%d: ", rank), Write: func(data []byte) { merged.Write(data) }}
		}
		for range rapid.IntRange(0, 40).Draw(t, "pieces") {
			rank := rapid.IntRange(0, len(ranks)-1).Draw(t, "rank")
			piece := rapid.SliceOfN(rapid.SampledFrom([]byte("ab\n\x00\xff")), 1, 9).Draw(t, "piece")
			written[rank] += string(piece)
			framer.Take(&ranks[rank], piece)
		}
		for rank := range ranks {
			framer.Finish(&ranks[rank])
		}
		read := make([]string, len(ranks))
		for line := range strings.Lines(merged.String()) {
			read[line[0]-'0'] += line[len("0: "):]
		}
		for rank, want := range written {
			if want != "" && !strings.HasSuffix(want, "\n") {
				want += "\n"
			}
			if read[rank] != want {
				t.Fatalf("rank %d wrote %q, which came out as %q", rank, want, read[rank])
			}
		}
		if framer.held != 0 {
			t.Fatalf("%d bytes still count as held", framer.held)
		}
	})
}

func TestAnEndlessLineIsPassedOnInPiecesUnderOneLabel(t *testing.T) {
	var framer Framer
	labels, total := 0, 0
	stream := Lines{Label: "7: ", Write: func(data []byte) { labels, total = labels+bytes.Count(data, []byte("7: ")), total+len(data) }}
	piece := make([]byte, 1<<20)
	for range 70 {
		if framer.Take(&stream, piece); framer.held > MaxHeld {
			t.Fatalf("%d bytes are held", framer.held)
		}
	}
	framer.Finish(&stream)
	if labels != 1 || total != 70<<20+len("7: \n") {
		t.Errorf("%d labels in %d bytes", labels, total)
	}
}

func TestAReaderThatNeverReadsStallsNoOther(t *testing.T) {
	idle, toIdle := io.Pipe()
	defer idle.Close()
	eager, toEager := io.Pipe()
	fanout := NewFanout([]io.WriteCloser{toIdle, toEager})
	want := strings.Repeat("0123456789", 100_000)
	go func() {
		_, _ = io.Copy(fanout, io.LimitReader(strings.NewReader(want), int64(len(want))))
		_ = fanout.Close()
	}()
	for _, reader := range []io.Reader{eager, idle} {
		if got, _ := io.ReadAll(reader); string(got) != want {
			t.Errorf("got %d bytes of %d", len(got), len(want))
		}
	}
}

func TestFanoutFailsOnceItsReadersAreGone(t *testing.T) {
	reader, writer := io.Pipe()
	fanout := NewFanout([]io.WriteCloser{writer})
	reader.Close()
	_, _ = fanout.Write([]byte("finds the reader gone"))
	if _, err := fanout.Write([]byte("more")); err == nil {
		t.Error("a write without readers succeeded")
	}
}

func TestFileNamePatterns(t *testing.T) {
	names := Names{Job: "47", Step: 3, ArrayJob: "40", ArrayIndex: "27", JobName: "a%t", User: "me", Rank: 5, NodeIndex: 1, Node: "n2"}
	for pattern, want := range map[string]string{
		"%j.%s-%t": "47.3-5", "%4J": "0047.3", "%A_%a_%b": "40_27_7", "%N.%2n.%u": "n2.01.me", "%x": "a%t",
		"100%%t": "100%t", "%q%": "%q%", "%3": "%3", `a\%t`: "a%t", "%99999999999999999999t": "0000000005",
	} {
		if got := ParsePattern(pattern).Expand(names); got != want {
			t.Errorf("%q gave %q, want %q", pattern, got, want)
		}
	}
	for pattern, want := range map[string]bool{"o.%t": true, "%3n": true, "%u": true, "o.%j": false, "%%t": false, `\%t`: false} {
		if ParsePattern(pattern).PerTask() != want {
			t.Errorf("PerTask(%q) is not %v", pattern, want)
		}
	}
}

func FuzzExpand(f *testing.F) {
	f.Add("out-%4j.%t%%")
	f.Fuzz(func(t *testing.T, text string) {
		ParsePattern(text).Expand(Names{})
		if got := ParsePattern(strings.ReplaceAll(text, "%", "%%")).Expand(Names{}); got != text && !strings.Contains(text, `\`) {
			t.Errorf("%q, escaped, gave %q", text, got)
		}
	})
}
