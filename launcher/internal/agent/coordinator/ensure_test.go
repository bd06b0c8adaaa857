package coordinator

import (
	"errors"
	"net"
	"sync"
	"testing"

	"glaunch/launcher/internal/agent"
	"glaunch/launcher/internal/sys/wire"
)

func TestLaunchersWaitForWhoeverHasTheSeat(t *testing.T) {
	scope, unwanted := t.TempDir(), errors.New("a second coordinator")
	directory := EnsureAgents(scope, "here", nil, func() (Config, error) { return Config{}, unwanted })
	if _, err := directory(agent.Query{}); !errors.Is(err, unwanted) {
		t.Fatalf("with the seat free: %v", err)
	}
	seat, err := agent.CoordinatorSeat(scope, "here").Take()
	if seat == nil {
		t.Fatal("a failed start has kept the seat", err)
	}
	defer seat.Close()
	var launchers sync.WaitGroup
	for range 20 {
		launchers.Go(func() {
			if roster, err := directory(agent.Query{}); err != nil || roster.Home.Host != "here" {
				t.Error(roster, err)
			}
		})
	}
	go wire.Secret{}.Serve(seat, func(link *wire.Link) {
		agent.ServeSeat(link, func(agent.Query) (*agent.Roster, error) { return &agent.Roster{Home: agent.Home{Host: "here"}}, nil })
	})
	launchers.Wait()
}

func TestAMachineAnswersEvenWithoutItsAgent(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	h, address := &hosts{}, listener.Addr().String()
	if !h.listens(address) || listener.Close() != nil || h.listens(address) || !h.answers(address) {
		t.Error("a refusal should show the machine, and not the agent")
	}
}
