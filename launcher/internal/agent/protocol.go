package agent

// This file is what launchers, agents and the coordinator say to each other.

import (
	"errors"
	"fmt"
	"syscall"

	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/sys/wire"
)

// version is the fingerprint of the messages' layout, plus a count of the changes to their meaning.
// Working it out would cost each step 0.2 ms, so a test does.
const version uint64 = 0x668213aa46dab5bc

var errOtherVersion = errors.New("the job's agents run another version of glaunch; use one version for the whole job")

// purpose is what a link is for.
type purpose int

const (
	forStep    purpose = iota // an assignment, its verdict, then downward and upward messages
	forSweep                  // a Tracker, and a verdict
	forProbe                  // a probe.Request, and its Reply
	forRoster                 // a Query, and its Answer
	forLedger                 // calls and replies of the ledger
	forControl                // an Enrolment and its answer, then directives and notices
	forAnswer                 // the coordinator's end of a forLedger link
	forFarm                   // a fingerprint and its verdict, then what a farm and its worker say
	forSignals                // the job's signals
)

// hello opens every link, and is answered by a refusal's text or an empty one. Its layout never changes.
type hello struct {
	Version uint64
	Node    string // empty for whoever holds a seat
	Purpose purpose
}

// verdict is an error on its way, or with no text success.
type verdict struct {
	Text    string
	Errno   syscall.Errno
	Retired bool // the agent takes no more steps
}

func verdictOf(err error) *verdict {
	if err == nil {
		return &verdict{}
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return &verdict{err.Error(), errno, errors.Is(err, errRetired)}
}

func (v *verdict) Error() string { return v.Text }

func (v *verdict) Is(target error) bool {
	return v.Retired && target == errRetired || v.Errno != 0 && target == v.Errno
}

func (v *verdict) err() error {
	if v.Text == "" {
		return nil
	}
	return v
}

var errRetired = errors.New("it is ending")

// Answer is the roster, or why there is none.
type Answer struct {
	Roster  *Roster
	Failure string
}

// AnswerOf turns a Directory's results into a message.
func AnswerOf(roster *Roster, err error) Answer { return Answer{roster, verdictOf(err).Text} }

func (a Answer) results() (*Roster, error) { return a.Roster, (&verdict{Text: a.Failure}).err() }

// assignment gives a node its part of a step.
type assignment struct {
	Step   []byte // a node.Step, encoded once for all nodes
	Part   node.Part
	AtOnce bool // needs no Start order
}

// window is how many pieces of input or output may be on their way. Each is acknowledged once it
// has been taken, so a slow reader holds up its stream and never the link.
const window = 4

// downward goes from a launcher to its tasks. Without an order it acknowledges output.
type downward struct{ Order *node.Order }

// upward goes from the tasks to their launcher. Without a report it acknowledges input.
type upward struct{ Report *node.Report }

// credit has room for a window of unacknowledged pieces.
type credit chan struct{}

// take waits for room, and gives up when stop is closed.
func (c credit) take(stop <-chan struct{}) bool {
	select {
	case c <- struct{}{}:
		return true
	case <-stop:
		return false
	}
}

func (c credit) giveBack() {
	select {
	case <-c:
	default:
	}
}

// greet sends a hello with what follows it, and reads the answer's first message into reply, which may be nil.
func greet(link *wire.Link, name string, why purpose, request, reply any) error {
	messages := []any{&hello{version, name, why}}
	if request != nil {
		messages = append(messages, request)
	}
	link.Send(messages...)
	var refusal string
	err := link.Receive(&refusal)
	if err == nil && refusal != "" {
		err = &verdict{Text: refusal}
	}
	if err == nil && reply != nil {
		err = link.Receive(reply)
	}
	if err != nil {
		link.Close()
	}
	return err
}

// welcome reads a hello. It has refused the caller and closed the link unless ok.
func welcome(link *wire.Link, name string) (why purpose, ok bool) {
	var greeting hello
	var refusal string
	switch err := link.Receive(&greeting); {
	case err != nil:
		link.Close()
		return 0, false
	case greeting.Version != version:
		refusal = errOtherVersion.Error()
	case greeting.Node != name && greeting.Node != "":
		refusal = "that address leads to " + name
	default:
		return greeting.Purpose, true
	}
	link.Send(&refusal)
	link.Finish()
	return 0, false
}

// accept answers a hello, and sends the first messages in the same write.
func accept(link *wire.Link, replies ...any) { link.Send(append([]any{new(string)}, replies...)...) }

// LossOf words the end of a link.
func LossOf(name string, err error) string {
	if wire.IsSilence(err) {
		return fmt.Sprintf("the agent on %s has not answered for %v", name, wire.SilenceLimit)
	}
	return fmt.Sprintf("the agent on %s has ended", name)
}
