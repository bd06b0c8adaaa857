package wire

import "net"

// Pipe returns the two ends of a link within this process.
func Pipe() (near, far *Link) {
	a, b := net.Pipe()
	return newLink(a, a), newLink(b, b)
}
