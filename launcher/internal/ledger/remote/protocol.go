// Package remote reaches the ledger from a process that cannot open its file.
//
// All that matters is in the file, so a client may go on through any server. After a break it adopts its
// running steps and makes its unanswered calls again, with tickets that lead back to their first results.
package remote

import (
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
)

// historyPage is the most that one reply has of the history.
const historyPage = 1 << 20

type method int

const (
	callBook method = iota
	callRebook
	callCancel  // ends the wait of the call with the same ticket, and has no answer
	callAdopt   // has an answer only if the step is lost
	callRelayed // from a relay, first
	callLeave   // from a relay, last
	callListen
	callIdentify
	callRelease
	callUsage
	callSteps
	callSignal
	callHistory
	callShrink
	callReserveStepIDs
	callRemember
	callWanted
	callAnnounce
)

func (m method) books() bool { return m == callBook || m == callRebook }

// call has the arguments of every method.
type call struct {
	Method  method
	Ticket  ledger.Ticket
	StepID  int
	Count   int // of ids, of the signals that the step has had, or of the history's bytes that have been read
	Request *protocol.BookingRequest
	Outcome protocol.Outcome
	Signal  protocol.Signal
	Slurm   ledger.SlurmStep
	Keep    engine.Holding
	Farm    ledger.Farm
	Records []ledger.Record
	File    string
	Grace   time.Duration
}

// reply ends a call, unless it carries Waiting or is news of a step.
type reply struct {
	Call    uint64
	Waiting string
	News    *news

	Error   *protocol.Error
	Booking protocol.Booking
	Usage   engine.Usage
	Steps   []ledger.Step
	History []byte // a page of it
	FirstID int
	Nodes   []string
}

// news is a signal for a running step, or else says that the step is no longer booked.
type news struct {
	StepID   int
	Delivery *ledger.Delivery
}

// Messages lists the types that cross a link, for the protocol's version.
func Messages() []any { return []any{call{}, reply{}} }
