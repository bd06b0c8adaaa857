package agent

// This file finds a job from any process on a host that has its agent or its coordinator.

import (
	"errors"

	"glaunch/launcher/internal/sys/wire"
)

func agentSeat(scope, host string) wire.Seat { return wire.Seat("agent " + scope + " " + host) }

// CoordinatorSeat is held by the job's coordinator on a host, from before it starts.
func CoordinatorSeat(scope, host string) wire.Seat {
	return wire.Seat("coordinator " + scope + " " + host)
}

// Lookup returns the roster of the job that scope names, or nil if nobody on this host has it.
func Lookup(scope, host string, query Query) (*Roster, error) {
	for _, seat := range [...]wire.Seat{agentSeat(scope, host), CoordinatorSeat(scope, host)} {
		if roster, err := askSeat(seat, query); roster != nil || err != nil {
			return roster, err
		}
	}
	return nil, nil
}

func askSeat(seat wire.Seat, query Query) (*Roster, error) {
	link, err := seat.Call()
	if link == nil {
		return nil, err
	}
	return askLink(link, query)
}

// askLink takes a holder that hangs up for none.
func askLink(link *wire.Link, query Query) (*Roster, error) {
	defer link.Close()
	var answer Answer
	if refusal, refused := errors.AsType[*verdict](greet(link, "", forRoster, &query, &answer)); refused {
		return nil, refusal
	}
	return answer.results()
}

// Relay asks the agents of a roster, for a host that has none. It returns nil if none of them has a coordinator.
func (r *Roster) Relay(here string, query Query) (*Roster, error) {
	for index := range r.Members {
		if member := &r.Members[index]; member.Status == Up {
			if link, err := r.connect(member, here); err == nil {
				if roster, err := askLink(link, query); roster != nil || err != nil {
					return roster, err
				}
			}
		}
	}
	return nil, nil
}

// ServeSeat answers one caller of the coordinator's seat.
func ServeSeat(link *wire.Link, directory Directory) {
	if why, ok := welcome(link, ""); ok && why == forRoster {
		answerQuery(link, directory)
	}
	link.Close()
}

func answerQuery(link *wire.Link, directory Directory) {
	var query Query
	if link.Receive(&query) == nil {
		answer := AnswerOf(directory(query))
		accept(link, &answer)
		link.Finish()
	}
}
