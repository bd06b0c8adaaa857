// Package pmi1 serves one rank in PMI-1, the line protocol of MPICH and its derivatives.
package pmi1

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"

	"glaunch/pmi"
)

// ErrWantsVersion2 tells the caller to go on in PMI-2, whose clients open with a line of PMI-1.
var ErrWantsVersion2 = errors.New("the client speaks PMI-2")

type session struct {
	in          *bufio.Reader
	out         io.Writer
	local       *pmi.Local
	rank        int
	initialized bool
	spawning    pmi.Message // a request that has more to come
}

// Serve answers a rank until its input ends, which it reports as io.EOF.
// Any other error names what was wrong with a message. Each Write to out is a whole reply,
// and may come from another goroutine.
func Serve(in *bufio.Reader, out io.Writer, local *pmi.Local, rank int) error {
	s := &session{in: in, out: out, local: local, rank: rank}
	for {
		if err := s.next(); err != nil {
			return err
		}
	}
}

func (s *session) next() error {
	line, err := readLine(s.in)
	if err != nil || line == "" {
		return err
	}
	request, err := parse(line)
	switch {
	case err != nil:
		return err
	case request["cmd"] == "init":
		return s.initialize(request["pmi_version"])
	case request["cmd"] == "abort":
		s.abort(request)
		return nil
	case !s.initialized:
		return fmt.Errorf("%.60q before cmd=init", line)
	case request["mcmd"] == "spawn":
		return s.spawn()
	}
	return s.serve(request)
}

func (s *session) serve(request map[string]string) error {
	job := s.local.Job
	switch request["cmd"] {
	case "get_maxes":
		s.reply("maxes rc=0 kvsname_max=%d keylen_max=%d vallen_max=%d", pmi.MaxName, pmi.MaxKey, pmi.MaxValue)
	case "get_appnum":
		s.reply("appnum rc=0 appnum=%d", job.App(s.rank))
	case "get_my_kvsname":
		s.reply("my_kvsname rc=0 kvsname=%s", job.Name)
	case "get_universe_size":
		s.reply("universe_size rc=0 size=%d", job.Universe)
	case "put":
		return s.put(request)
	case "get":
		s.get(request["key"])
	case "barrier_in":
		return s.local.Barrier(s.rank, func() { s.reply("barrier_out rc=0") })
	case "publish_name":
		s.askName(pmi.Publish, request, "publish_result")
	case "unpublish_name":
		s.askName(pmi.Unpublish, request, "unpublish_result")
	case "lookup_name":
		s.askName(pmi.Lookup, request, "lookup_result")
	case "finalize":
		s.finalize()
	default:
		return fmt.Errorf("the unknown command %.60q", request["cmd"]+request["mcmd"])
	}
	return nil
}

// reply ignores errors: the last words of a rank that has gone must still be read.
func (s *session) reply(format string, values ...any) {
	_, _ = fmt.Fprintf(s.out, "cmd="+format+"\n", values...)
}

// initialize never answers subversion 2, which would turn on group barriers.
func (s *session) initialize(version string) error {
	switch version {
	case "1":
		s.initialized = true
		s.local.Join(s.rank, pmi.PMI)
		s.reply("response_to_init rc=0 pmi_version=1 pmi_subversion=1")
		return nil
	case "2":
		s.local.Join(s.rank, pmi.PMI)
		s.reply(version2Reply)
		return ErrWantsVersion2
	}
	return fmt.Errorf("a request for PMI version %.20q, where 1 and 2 exist", version)
}

func (s *session) finalize() {
	s.initialized = false
	s.local.Finalize(s.rank, pmi.PMI)
	s.reply("finalize_ack rc=0")
}

func (s *session) abort(request map[string]string) {
	code, err := strconv.Atoi(request["exitcode"])
	if err != nil {
		code = 1
	}
	// MPICH has printed its own message by now, and sends only a placeholder.
	s.local.Abort(s.rank, code, "")
}

func (s *session) put(request map[string]string) error {
	value, given := request["value"]
	if !given {
		return errors.New("a put without a value")
	}
	if err := s.local.Put(request["key"], value); err != nil {
		return err
	}
	s.reply("put_result rc=0")
	return nil
}

func (s *session) get(key string) {
	s.local.Find(key, func(value string, found bool) {
		if found {
			s.reply("get_result rc=0 value=%s", value)
		} else {
			s.reply("get_result rc=1 msg=key_not_found")
		}
	})
}

func (s *session) askName(kind pmi.Kind, request map[string]string, result string) {
	s.local.Ask(pmi.Message{Kind: kind, Name: request["service"], Port: request["port"]}, func(answer *pmi.Message) {
		switch {
		case answer.OK && kind == pmi.Lookup:
			s.reply("%s rc=0 info=ok port=%s", result, answer.Port)
		case answer.OK:
			s.reply("%s rc=0 info=ok", result)
		case kind == pmi.Publish:
			s.reply("%s rc=1 msg=service_already_published", result)
		default:
			s.reply("%s rc=1 msg=service_not_found", result)
		}
	})
}
