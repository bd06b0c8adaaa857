package torch

import (
	"net"
	"strconv"
	"testing"
)

func TestAJobsStepsAskForDifferentPorts(t *testing.T) {
	taken := map[int]bool{}
	for step := range ports {
		port := usualPort("7", step)
		if port < 1024 || port >= 29400 || taken[port] {
			t.Fatalf("step %d has port %d", step, port)
		}
		taken[port] = true
	}
}

func TestATakenPortIsPassedOver(t *testing.T) {
	first, _ := freePort(usualPort("7", 0))
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(first))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if next, err := freePort(first); err != nil || next == first {
		t.Error(next, err)
	}
}
