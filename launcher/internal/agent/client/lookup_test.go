package client

import (
	"errors"
	"sync"
	"testing"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/protocol/rpc"
	"glaunch/launcher/internal/sys/wire"
)

func TestLaunchersWaitForWhoeverHasTheSocket(t *testing.T) {
	scope, unwanted := t.TempDir(), errors.New("a second coordinator")
	source := Ensure(scope, "here", nil, func() (protocol.CoordinatorConfig, error) { return protocol.CoordinatorConfig{}, unwanted })
	if _, err := source(protocol.TableRequest{}); !errors.Is(err, unwanted) {
		t.Fatalf("with the socket free: %v", err)
	}
	socket, err := CoordinatorSocket(scope, "here").Take()
	if socket == nil {
		t.Fatal("a failed start has kept the socket", err)
	}
	defer socket.Close()
	var launchers sync.WaitGroup
	for range 20 {
		launchers.Go(func() {
			if table, err := source(protocol.TableRequest{}); err != nil || table.Ledger.Name != "here" {
				t.Error(table, err)
			}
		})
	}
	go wire.Credential{}.Serve(socket, rpc.Handler(func(_ protocol.Service, link *wire.Link) {
		rpc.Answer(link, func(protocol.TableRequest) (*protocol.NodeTable, error) {
			return &protocol.NodeTable{Ledger: protocol.LedgerHost{Name: "here"}}, nil
		})
	}).Serve)
	launchers.Wait()
}
