// Package pmix is a node's side of PMIx. The protocol itself is left to the site's libpmix, in a
// helper process. The node owns the listening socket, admits the job's own user, and hands each connection over.
package pmix

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// Listen opens a socket on a free loopback port.
func Listen() (fd, port int, err error) {
	fd, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return -1, 0, err
	}
	if port, err = listenOn(fd); err != nil {
		_ = unix.Close(fd)
		return -1, 0, err
	}
	return fd, port, nil
}

func listenOn(fd int) (port int, err error) {
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return 0, err
	}
	if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
		return 0, err
	}
	address, err := unix.Getsockname(fd)
	if err != nil {
		return 0, err
	}
	return address.(*unix.SockaddrInet4).Port, nil
}

// ServerName is the namespace of the server itself.
const ServerName = "glaunch-pmix"

// Variables returns what libpmix would put in every task's environment, without having to load it.
func Variables(jobName, host string, port int) []string {
	uri := ServerName + ".0;tcp4://127.0.0.1:" + strconv.Itoa(port)
	return []string{
		"PMIX_NAMESPACE=" + Namespace(jobName), "PMIX_HOSTNAME=" + host,
		"PMIX_SERVER_URI2=" + uri, "PMIX_SERVER_URI21=" + uri, "PMIX_SERVER_URI3=" + uri,
		"PMIX_SERVER_URI4=" + uri, "PMIX_SERVER_URI41=" + uri,
		"PMIX_SECURITY_MODE=native", "PMIX_GDS_MODULE=hash", "PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC",
	}
}
