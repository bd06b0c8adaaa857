package process

import (
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestAChildAmongManyHasItsOwnDescriptorsAndNoOthers(t *testing.T) {
	s := supervisor()
	input, hold, _ := os.Pipe()
	defer input.Close()
	ended := make(chan Exit, manyChildren+1)
	for range cap(ended) {
		if _, err := s.Start(Command{Path: "/bin/cat", Args: []string{"cat"}, Files: []int{int(input.Fd()), Null, Null}}, func(exit Exit) { ended <- exit }); err != nil {
			t.Fatal(err)
		}
	}
	high, _ := unix.FcntlInt(hold.Fd(), unix.F_DUPFD, 500)
	said, err := s.Output(Command{Path: "/bin/sh", Args: []string{"sh", "-c", "cd /proc/$$/fd; echo *"}, Extra: []Placement{{high, 300}}}, time.Minute)
	if _, kept := unix.FcntlInt(uintptr(high), unix.F_GETFD, 0); string(said) != "0 1 2 3 300\n" || err != nil || kept != nil {
		t.Errorf("the child has %q (%v), with its listing as 3; the parent's: %v", said, err, kept)
	}
	_, _ = unix.Close(high), hold.Close()
	for range cap(ended) {
		<-ended // so the pool has let go of the pipe
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.pool != nil {
		t.Error("the pool outlasts the children")
	}
}
