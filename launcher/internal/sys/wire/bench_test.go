package wire

import (
	"testing"
)

// BenchmarkOpen opens a link, and makes one round trip on it.
func BenchmarkOpen(b *testing.B) {
	own := must(NewCredential())
	socket := SocketOf(own.Issuer)
	for network, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": socket} {
		address = echoServer(b, own, network, address)
		if network == "unix" {
			address = ""
		}
		session := must(echoIn(Session{}, own, socket, address))
		b.Run(network, func(b *testing.B) {
			for b.Loop() {
				if _, err := echoIn(session, own, socket, address); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
