package lease

// This file is what a pool and the worker of one of its blocks say to each other.

import (
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/farm/attempt"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
)

const (
	service    = "lease"
	inlineSize = 4 << 10 // output up to this goes with the item's end
)

// opening is the call's request.
type opening struct {
	Name      string // that glaunch was called by
	Setting   step.Setting
	Node      engine.Allocation // the block's alone
	Filler    attempt.Filler
	Request   step.Request
	Plans     []engine.Plan // one for each slot
	Key       process.StepKey
	PieceSize int
}

// request goes from the pool to a worker.
type request struct {
	Items  []assignment
	Signal *protocol.Signal // for all running items
	Yield  bool             // hand back the queued items, and give up the slots that are idle
	Stop   bool             // hand back the queued items, and all that still come
}

// assignment has no Request if it is that of the opening.
type assignment struct {
	attempt.Attempt
	StepID int
}

// event goes from a worker to the pool.
type event struct {
	Piece *piece
	Ended []itemEnd
	Freed []int // slots
}

// destination is where an item's bytes go.
type destination int

const (
	heldStdout destination = iota
	heldStderr
	outputFile // of -o, which gets them as they come
	errorFile
)

type piece struct {
	StepID int
	To     destination
	Data   []byte
}

type itemEnd struct {
	step.Result
	Took           time.Duration
	Slot           int
	Stdout, Stderr []byte // what has not come in pieces
	Returned       bool
	Refused        bool            // the node takes no more steps
	OutputLost     *protocol.Error // why it is not whole
}

// Messages lists the types that cross a link, for the protocol's version.
func Messages() []any { return []any{opening{}, request{}, event{}} }
