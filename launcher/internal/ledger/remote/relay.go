package remote

// This file leads a client to a server that it cannot reach itself.

import "glaunch/launcher/internal/sys/wire"

// Relay passes calls and replies on until either link ends. It tells the server how the
// client's link ended, so that the relay's own death is not taken for the client's.
func Relay(client, server *wire.Link) {
	server.Send(&call{Method: callRelayed})
	go func() {
		for {
			var c call
			if err := client.Receive(&c); err != nil {
				server.Send(&call{Method: callLeave, Grace: graceAfter(err)})
				return
			}
			server.Send(&c)
		}
	}()
	for r := (reply{}); server.Receive(&r) == nil; {
		client.Send(&r)
	}
	server.Close()
	client.Close()
}
