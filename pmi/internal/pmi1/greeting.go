package pmi1

// This file is the start of a conversation on PMI_PORT, where the server must be told who has called.

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
)

const version2Reply = "response_to_init rc=0 pmi_version=2 pmi_subversion=0"

// ReadGreeting returns the PMI_ID that a client opens with. A client of PMI-2 gives it only later: that one
// is answered, and the error is ErrWantsVersion2.
func ReadGreeting(in *bufio.Reader, out io.Writer) (id int, err error) {
	line, err := readLine(in)
	if err != nil {
		return 0, err
	}
	request, _ := parse(line)
	if request["cmd"] == "init" && request["pmi_version"] == "2" {
		_, _ = io.WriteString(out, "cmd="+version2Reply+"\n")
		return 0, ErrWantsVersion2
	}
	id, err = strconv.Atoi(request["pmiid"])
	if err != nil || request["cmd"] != "initack" {
		return 0, fmt.Errorf("%.60q in place of cmd=initack pmiid=RANK", line)
	}
	return id, nil
}

// AnswerGreeting tells a client its place.
func AnswerGreeting(out io.Writer, rank, size int) {
	_, _ = fmt.Fprintf(out, "cmd=initack\ncmd=set size=%d\ncmd=set rank=%d\ncmd=set debug=0\n", size, rank)
}
