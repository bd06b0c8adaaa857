package agent

// This file is what launchers, agents and the hub say to each other.

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"glaunch/launcher/internal/codec"
	share "glaunch/launcher/internal/node"
	"glaunch/launcher/internal/wire"
)

// revision counts changes of meaning. Changes of layout alter the version by themselves.
const revision = 1

// version takes a tenth of a millisecond, so whoever needs it for each link keeps it.
func version() uint64 {
	return revision + codec.Fingerprint(
		Roster{}, Charter{}, briefing{}, directive{}, notice{}, share.Spec{}, downward{}, upward{},
	)
}

func otherVersion() error {
	return errors.New("the job's agents run another version of glaunch; use one version for the whole job")
}

func encodeVersioned(pointer any) []byte {
	return codec.Encode(binary.BigEndian.AppendUint64(nil, version()), pointer)
}

func decodeVersioned(data []byte, pointer any) error {
	rest, same := bytes.CutPrefix(data, binary.BigEndian.AppendUint64(nil, version()))
	if !same {
		return otherVersion()
	}
	return codec.Decode(rest, pointer)
}

// purpose is what a link to an agent is for.
type purpose int

const (
	forShare   purpose = iota // a Spec, then downward and upward messages
	forSweep                  // a mark, answered by an error's text
	forLedger                 // calls and replies, which the agent passes on to the hub
	forControl                // the hub's directives and the agent's notices
	forAnswer                 // the hub's end of a forLedger link
)

// hello opens every link, and is answered by a refusal's text or an empty one. Its layout never changes.
type hello struct {
	Version uint64
	Node    string
	Purpose purpose
}

// briefing reaches a new agent on its standard input.
type briefing struct {
	Secret    wire.Secret
	StateBase string
	Scope     string // of the state folder, before the node's name
	Node      string // empty where Slurm names it
}

// directive goes from the hub to an agent.
type directive struct {
	Roster Roster
	Leave  bool // instead: end once the shares have
}

// notice goes from an agent to the hub. One thing in it is set.
type notice struct {
	Node     []byte // the first notice: what the agent has found
	Enrolled bool   // the roster is in the node's state folder
	Failure  string
	Caller   bool // a launcher waits for the ledger
	Signal   syscall.Signal
	Everyone bool // Slurm has sent Signal to every process, not only to its own tasks
}

// window is how many pieces of input or output may be on their way. Each is acknowledged once it
// has been taken, so a slow reader holds up its stream and never the link.
const window = 4

// downward goes from a launcher to its share. Without an order it acknowledges output.
type downward struct{ Order *share.Order }

// upward goes from a share to its launcher. Without a report it acknowledges input.
type upward struct{ Report *share.Report }

// dial opens a link to a member's agent, and returns the address that worked.
func (r *Roster) dial(member *Member, why purpose) (link *wire.Link, address string, err error) {
	addresses := member.Addresses
	if member.Name == r.Here {
		addresses = slices.Concat([]string{member.Socket}, addresses)
	}
	var first error
	for _, address = range addresses {
		if link, err = r.greet(address, hello{r.Version, member.Name, why}); err == nil {
			return link, address, nil
		}
		if first == nil {
			first = err
		}
	}
	return nil, "", fmt.Errorf("cannot reach the agent on %s: %w", member.Name, first)
}

func (r *Roster) greet(address string, greeting hello) (*wire.Link, error) {
	link, err := r.Secret.Dial(address)
	if err != nil {
		return nil, err
	}
	link.Send(&greeting)
	if err := receiveVerdict(link); err != nil {
		link.Close()
		return nil, err
	}
	link.Expect(0)
	return link, nil
}

func receiveVerdict(link *wire.Link) error {
	var refusal string
	if err := link.Receive(&refusal); err != nil || refusal == "" {
		return err
	}
	return errors.New(refusal)
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// lossOf words the end of a link.
func lossOf(err error) string {
	if wire.IsSilence(err) {
		return fmt.Sprintf("has not answered for %v", wire.SilenceLimit)
	}
	return "has ended"
}
