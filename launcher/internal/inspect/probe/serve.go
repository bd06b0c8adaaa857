package probe

// This file lets glaunchctl ask a launcher that runs its tasks without an agent, since only their ancestor may trace them.

import (
	"errors"
	"io"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/process"
)

const longestMessage = 64 << 20

var errStranger = errors.New("the other end is not this user's")

func launcherAddress(pid int) *unix.SockaddrUnix {
	return &unix.SockaddrUnix{Name: "@glaunch/probe/" + strconv.Itoa(os.Getuid()) + "/" + strconv.Itoa(pid)}
}

// Serve answers this user's requests in the background, for as long as the process lives. Calling it again changes nothing.
func Serve(supervisor *process.Supervisor) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return // glaunchctl then looks by itself
	}
	if unix.Bind(fd, launcherAddress(os.Getpid())) != nil || unix.Listen(fd, 16) != nil {
		unix.Close(fd)
		return
	}
	listener, _ := os.NewFile(uintptr(fd), "probe").SyscallConn() // fails only for a closed file
	go func() {
		_ = listener.Read(func(uintptr) (done bool) {
			for {
				accepted, _, err := unix.Accept4(fd, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
				if err != nil {
					return false
				}
				go serve(supervisor, accepted)
			}
		})
	}()
}

func serve(supervisor *process.Supervisor, fd int) {
	link, err := trust(fd)
	if err != nil {
		return
	}
	defer link.Close()
	var request Request
	if receive(link, &request) == nil {
		reply := answerFor(supervisor, request, familiesIn(request.Steps))
		_, _ = link.Write(codec.Encode(nil, &reply)) // the asker may have left
	}
}

func askLauncher(pid int, request Request) (reply Reply, err error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return reply, err
	}
	// A launcher that is stopped would take the request and never answer.
	if pid == os.Getpid() || AllStopped([]int{pid}) || unix.Connect(fd, launcherAddress(pid)) != nil {
		unix.Close(fd)
		return reply, unix.ECONNREFUSED
	}
	link, err := trust(fd)
	if err != nil {
		return reply, err
	}
	defer link.Close()
	_ = link.SetDeadline(time.Now().Add(request.StackLimit + helperLimit + time.Second)) // a socket supports it
	if _, err := link.Write(codec.Encode(nil, &request)); err != nil {
		return reply, err
	}
	_ = unix.Shutdown(fd, unix.SHUT_WR) // a failure shows as no reply
	err = receive(link, &reply)
	return reply, err
}

// trust closes a socket unless its other end is this user's. An abstract socket has no permissions of its own.
func trust(fd int) (*os.File, error) {
	if peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED); err != nil || int(peer.Uid) != os.Getuid() {
		unix.Close(fd)
		return nil, errStranger
	}
	return os.NewFile(uintptr(fd), "probe"), nil
}

func receive(link io.Reader, message any) error {
	data, err := io.ReadAll(io.LimitReader(link, longestMessage))
	if err != nil {
		return err
	}
	return codec.Decode(data, message)
}
