package loopback

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestPeerUserIsTheSocketsOwnerUntilItCloses(t *testing.T) {
	listener := must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0))
	port := must(listenOn(listener))
	defer func() { _ = unix.Close(listener) }()
	client, owner := must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)), os.Geteuid()
	if owner == 0 && unix.Fchown(client, 65534, -1) == nil {
		owner = 65534
	}
	to := &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}
	if err := unix.Connect(client, to); err != nil {
		t.Fatal(err)
	}
	conn, from, err := unix.Accept(listener)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Close(conn) }()

	var file unix.Stat_t
	_ = unix.Fstat(client, &file)
	want := socket{owner, int(file.Ino)}
	if got, err := peerOf(conn); got != want || err != nil {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	if got, err := socketByProc(from.(*unix.SockaddrInet4), to); got != want || err != nil {
		t.Errorf("from /proc: got %v, %v; want %v", got, err, want)
	}
	_ = unix.Close(client)
	if got, err := peerOf(conn); err == nil {
		t.Errorf("a closed socket passed as %v", got)
	}
}
