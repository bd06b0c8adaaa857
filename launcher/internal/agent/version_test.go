package agent

import (
	"testing"

	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/ledger/remote"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/process"
)

func TestTheVersionFollowsTheMessages(t *testing.T) {
	const changesOfMeaning = 3
	want := changesOfMeaning + remote.Fingerprint() + codec.Fingerprint(
		Config{}, Enrolment{}, Enrolled{}, Directive{}, Notice{}, verdict{}, assignment{}, node.Step{}, downward{}, upward{},
		process.Tracker{}, probe.Request{}, probe.Reply{},
	)
	if version != want {
		t.Errorf("a message has changed; set version to %#x", want)
	}
}
