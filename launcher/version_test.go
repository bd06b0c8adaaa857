package launcher

import (
	"bytes"
	"flag"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"glaunch/launcher/internal/farm/lease"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/ledger/remote"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/process"
	"glaunch/pmi"
)

var update = flag.Bool("update", false, "write the protocol's version")

// pluginTypes stands for the plugins' own messages, which only their source shows.
func pluginTypes(t *testing.T) uint64 {
	paths, _ := filepath.Glob("internal/plugins/*/*.go")
	hash, exportedField := fnv.New64a(), regexp.MustCompile(`(?m)^type \w+ struct ?\{\s*[A-Z][^}]*\}`)
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = hash.Write(bytes.Join(exportedField.FindAll(source, -1), nil))
	}
	return hash.Sum64()
}

// TestTheVersionFollowsTheMessages needs changesOfMeaning raised when the same messages come to mean something else.
func TestTheVersionFollowsTheMessages(t *testing.T) {
	const changesOfMeaning, path = 0, "internal/protocol/version.go"
	want := changesOfMeaning + pluginTypes(t) + codec.Fingerprint(slices.Concat(remote.Messages(), lease.Messages(), []any{
		protocol.AgentConfig{}, protocol.Enrolment{}, protocol.Enrolled{}, protocol.ControlRequest{}, protocol.TableRequest{},
		protocol.Assignment{}, protocol.Step{}, protocol.Request{}, protocol.Event{}, protocol.RunningStep{}, protocol.SignalRequest{},
		process.Tracker{}, probe.Request{}, probe.Reply{}, probe.Profile{}, pmi.Message{},
	})...)
	if protocol.Version == want {
		return
	}
	source, err := os.ReadFile(path)
	if err != nil || !*update {
		t.Fatal("a message has changed; run: go test ./launcher -run Version -update")
	}
	if err := os.WriteFile(path, regexp.MustCompile(`0x[0-9a-f]+`).ReplaceAll(source, fmt.Appendf(nil, "%#x", want)), 0o600); err != nil {
		t.Fatal(err)
	}
}
