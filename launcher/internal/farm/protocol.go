// What a farm and the worker of one of its blocks say to each other.

package farm

import (
	"sync"
	"syscall"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/process"
)

const (
	pieceSize = 32 << 10
	// pieceWindow is how many pieces of output may be on their way. Each is acknowledged
	// once it is written, so a slow reader holds up the items and not the link.
	pieceWindow = 4
	inlineSize  = 4 << 10 // output up to this goes with the item's end
)

// terms open a link.
type terms struct {
	Name    string // that glaunch was called by
	Setting step.Setting
	Home    engine.Allocation // the block's node alone
	Filler  filler
	Request step.Request
	Plans   []engine.Plan // one for each slot
	Key     process.StepKey
}

// orders go from the farm to a worker.
type orders struct {
	Items  []assignment
	Signal syscall.Signal // for all items
	ToItem *ledger.Signal
	Yield  bool // hand back the queued items, and give up the slots that are idle
	Stop   bool // hand back the queued items, and all that still come
	Ack    bool
}

type assignment struct {
	items.Item
	Try, StepID int
	Request     *step.Request // if it is not that of the terms
}

// reports go from a worker to the farm.
type reports struct {
	Piece *piece
	Ended []ending
	Freed []int // slots
}

// stream is where an item's bytes go.
type stream int

const (
	heldStdout stream = iota
	heldStderr
	outputFile // of -o, which gets them as they come
	errorFile
)

type piece struct {
	StepID int
	Stream stream
	Data   []byte
}

type ending struct {
	Outcome
	Took           time.Duration
	Slot           int
	Stdout, Stderr []byte // what has not come in pieces
	Refused        bool   // the node takes no more steps
	Lost           string // why the output is not whole
}

// Fingerprint changes with the layout of what crosses a link.
func Fingerprint() uint64 { return fingerprint() }

var fingerprint = sync.OnceValue(func() uint64 { return codec.Fingerprint(terms{}, orders{}, reports{}) })
