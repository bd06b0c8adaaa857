package pmi1

// This file reads a request to spawn: for each program, a field on each line from mcmd=spawn to endcmd.

import (
	"fmt"
	"strconv"
	"strings"

	"glaunch/pmi"
)

// spawn reads one program. A request for several gets one reply, after the last.
func (s *session) spawn() error {
	fields, err := s.readBlock()
	if err != nil {
		return err
	}
	program := pmi.Program{Command: append([]string{fields["execname"]}, fields.list("arg", 1)...)}
	program.Ranks, _ = strconv.Atoi(fields["nprocs"])
	program.TakeKeys(fields.pairs("info_key_", "info_val_"))
	s.spawning.Programs = append(s.spawning.Programs, program)
	s.spawning.Pairs = append(s.spawning.Pairs, fields.pairs("preput_key_", "preput_val_")...) // MPICH 5 sends them only with the first
	total, _ := strconv.Atoi(fields["totspawns"])
	if len(s.spawning.Programs) < total {
		return nil
	}
	request := s.spawning
	request.Kind, request.Rank, s.spawning = pmi.Start, s.rank, pmi.Message{}
	s.local.Ask(request, func(answer *pmi.Message) {
		if answer.OK {
			s.reply("spawn_result rc=0")
		} else {
			s.reply("spawn_result rc=1 msg=the_processes_could_not_be_started")
		}
	})
	return nil
}

type block map[string]string

// readBlock takes a line with no equals sign for more of the value before it, since nothing is escaped.
func (s *session) readBlock() (block, error) {
	fields, last := block{}, ""
	for {
		line, err := readLine(s.in)
		if err != nil || line == "endcmd" {
			return fields, err
		}
		key, value, isField := strings.Cut(line, "=")
		if isField {
			fields[key], last = value, key
		} else {
			fields[last] += "\n" + line
		}
	}
}

// list returns the values of numbered keys, up to the first that is missing.
func (b block) list(prefix string, first int) (values []string) {
	for {
		value, found := b[fmt.Sprint(prefix, first+len(values))]
		if !found {
			return values
		}
		values = append(values, value)
	}
}

func (b block) pairs(keyPrefix, valuePrefix string) (pairs []pmi.Pair) {
	for i, key := range b.list(keyPrefix, 0) {
		pairs = append(pairs, pmi.Pair{Key: key, Value: b[fmt.Sprint(valuePrefix, i)]})
	}
	return pairs
}
