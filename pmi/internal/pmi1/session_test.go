package pmi1

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"glaunch/pmi"
)

func FuzzServe(f *testing.F) {
	f.Add("cmd=init pmi_version=1\ncmd=put key=a value=b c\ncmd=get key=a\ncmd=barrier_in\ncmd=finalize\n")
	f.Add("cmd=init pmi_version=1\nmcmd=spawn\ntotspawns=1\nendcmd\ncmd=abort exitcode=-1\n")
	f.Fuzz(func(t *testing.T, input string) {
		job := pmi.NewJob("", pmi.Layout{Nodes: []string{"n"}, NodeOfRank: []int32{0}})
		local := pmi.NewLocal(job, pmi.Node{Ranks: 1}, func(*pmi.Message) {}, func(int, string) {})
		err := Serve(bufio.NewReaderSize(strings.NewReader(input), MaxLine), io.Discard, local, 0)
		if strings.ContainsAny(err.Error(), "\x1b\n\r") {
			t.Errorf("control characters in %q", err)
		}
	})
}
