// Package pmi2 serves one rank in PMI-2, the protocol of Slurm's libpmi2.
package pmi2

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"glaunch/pmi"
)

// threadField lets a threaded client match replies to requests.
const threadField = "thrid" //nolint:misspell // the protocol's word

type session struct {
	out   io.Writer
	local *pmi.Local
	rank  int
	rings int
}

type request map[string]string

func requestOf(fields []pmi.Pair) request {
	r := request{}
	for _, field := range fields {
		r[field.Key] = field.Value
	}
	return r
}

// Serve answers a rank that has asked for version 2. It returns nil when the rank finalizes and io.EOF when
// its input ends; any other error names what was wrong with a message. Each Write to out is a whole reply,
// and may come from another goroutine.
func Serve(in io.Reader, out io.Writer, local *pmi.Local, rank int) error {
	s := &session{out: out, local: local, rank: rank}
	for {
		body, err := readBody(in)
		if err != nil {
			return err
		}
		fields, err := parse(body)
		if err != nil {
			return err
		}
		r := requestOf(fields)
		if err := s.serve(r, fields); err != nil || r["cmd"] == "finalize" {
			return err
		}
	}
}

func (s *session) serve(r request, fields []pmi.Pair) error {
	switch r["cmd"] {
	case "fullinit":
		s.describe(r)
	case "job-getid":
		s.accept(r, "jobid", JobID(s.local.Job.Name))
	case "kvs-put":
		return s.acceptUnless(r, s.local.Put(r["key"], r["value"]))
	case "kvs-fence":
		return s.local.Barrier(s.rank, func() { s.accept(r) })
	case "kvs-get":
		s.local.Find(r["key"], func(value string, found bool) { s.show(r, value, found) })
	case "info-getjobattr":
		value, found := s.jobAttribute(r["key"])
		s.show(r, value, found)
	case "info-putnodeattr":
		return s.acceptUnless(r, s.local.PutAttribute(s.rank, r["key"], r["value"]))
	case "info-getnodeattr":
		s.nodeAttribute(r)
	case "ring":
		return s.ring(r)
	case "name-publish":
		s.askName(pmi.Publish, r, "the name is published already")
	case "name-unpublish":
		s.askName(pmi.Unpublish, r, "the name is not published")
	case "name-lookup":
		s.askName(pmi.Lookup, r, "the name is not published")
	case "spawn":
		s.spawn(r, fields)
	case "job-connect", "job-disconnect":
		s.refuse(r, "glaunch does not share keys between jobs")
	case "abort":
		s.abort(r)
	case "finalize":
		s.local.Finalize(s.rank, pmi.PMI)
		s.accept(r)
	default:
		return fmt.Errorf("the unknown command %.60q", r["cmd"])
	}
	return nil
}

// reply ignores errors: the last words of a rank that has gone must still be read.
func (s *session) reply(r request, fields ...string) {
	head := []string{"cmd", r["cmd"] + "-response"}
	if thread, given := r[threadField]; given {
		head = append(head, threadField, thread)
	}
	_, _ = s.out.Write(encode(append(head, fields...)...))
}

func (s *session) accept(r request, fields ...string) { s.reply(r, append(fields, "rc", "0")...) }

func (s *session) refuse(r request, why string) { s.reply(r, "rc", "1", "errmsg", why) }

func (s *session) acceptUnless(r request, err error) error {
	if err == nil {
		s.accept(r)
	}
	return err
}

func (s *session) show(r request, value string, found bool) {
	if found {
		s.accept(r, "found", "TRUE", "value", value)
	} else {
		s.accept(r, "found", "FALSE")
	}
}

func (s *session) describe(r request) {
	job := s.local.Job
	fields := []string{"pmi-version", "2", "pmi-subversion", "0", "rank", strconv.Itoa(s.rank), "size", strconv.Itoa(job.Size),
		"appnum", strconv.Itoa(job.App(s.rank)), "debugged", "FALSE", "pmiverbose", "FALSE"}
	if job.Parent != nil {
		fields = append(fields, "spawner-jobid", JobID(job.Parent.Name))
	}
	s.accept(r, fields...)
}

func (s *session) jobAttribute(name string) (value string, found bool) {
	switch name {
	case pmi.MappingKey:
		return s.local.Mapping(pmi.MaxValue - 1) // the client adds a NUL
	case "universeSize":
		return strconv.Itoa(s.local.Job.Universe), true
	}
	return "", false
}

func (s *session) nodeAttribute(r request) {
	if strings.EqualFold(r["wait"], "TRUE") {
		s.local.AwaitAttribute(s.rank, r["key"], func(value string) { s.show(r, value, true) })
		return
	}
	value, found := s.local.Attribute(s.rank, r["key"])
	s.show(r, value, found)
}

// ring gives each rank the values of its two neighbours, in rank order, by way of the store.
// The keys hold a newline, which no PMI-1 key can, and a count, since a fast rank may be one ring ahead.
func (s *session) ring(r request) error {
	s.rings++
	ring, size := s.rings, s.local.Job.Size
	key := func(side string, rank int) string {
		return fmt.Sprintf("\nring %d %s %d", ring, side, (rank+size)%size)
	}
	for _, side := range []string{"ring-left", "ring-right"} {
		if err := s.local.Put(key(side, s.rank), r[side]); err != nil {
			return err
		}
	}
	return s.local.Barrier(s.rank, func() {
		s.local.Find(key("ring-right", s.rank-1), func(left string, _ bool) {
			s.local.Find(key("ring-left", s.rank+1), func(right string, _ bool) {
				s.accept(r, "ring-count", strconv.Itoa(s.rank), "ring-left", left, "ring-right", right)
			})
		})
	})
}

func (s *session) askName(kind pmi.Kind, r request, whyNot string) {
	s.local.Ask(pmi.Message{Kind: kind, Name: r["name"], Port: r["port"]}, func(answer *pmi.Message) {
		switch {
		case !answer.OK:
			s.refuse(r, whyNot)
		case kind == pmi.Lookup: // Slurm's client reads value, and MPICH's reads port
			s.accept(r, "found", "TRUE", "value", answer.Port, "port", answer.Port)
		default:
			s.accept(r)
		}
	})
}

// abort takes both forms: MPICH sends exitcode and message, Slurm's client only msg.
func (s *session) abort(r request) {
	code, err := strconv.Atoi(r["exitcode"])
	if err != nil {
		code = 1
	}
	s.local.Abort(s.rank, code, cmp.Or(r["msg"], r["message"]))
}
