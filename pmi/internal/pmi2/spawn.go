package pmi2

import (
	"strconv"
	"strings"

	"glaunch/pmi"
)

// spawn needs the fields in their order, since each program repeats the same keys after its subcmd.
func (s *session) spawn(r request, fields []pmi.Pair) {
	start := pmi.Message{Kind: pmi.Start, Rank: s.rank}
	program, key := new(pmi.Program), ""
	for _, field := range fields {
		switch strings.TrimRight(field.Key, "0123456789") {
		case "subcmd":
			start.Programs = append(start.Programs, pmi.Program{Command: []string{field.Value}})
			program = &start.Programs[len(start.Programs)-1]
		case "maxprocs":
			program.Ranks, _ = strconv.Atoi(field.Value)
		case "argv":
			program.Command = append(program.Command, field.Value)
		case "ppkey", "infokey":
			key = field.Value
		case "ppval":
			start.Pairs = append(start.Pairs, pmi.Pair{Key: key, Value: field.Value})
		case "infoval":
			program.TakeKeys([]pmi.Pair{{Key: key, Value: field.Value}})
		}
	}
	s.local.Ask(start, func(answer *pmi.Message) {
		if answer.OK {
			s.accept(r, "jobid", JobID(answer.Name))
		} else {
			s.refuse(r, "the processes could not be started")
		}
	})
}
