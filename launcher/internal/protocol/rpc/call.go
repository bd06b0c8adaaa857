// Package rpc is the one way in which a link is used: a call opens it, and a stream may follow.
// A link serves one call, so calls need no ids.
package rpc

import (
	"fmt"
	"log/slog"
	"strconv"
	"syscall"
	"time"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/wire"
)

// Margin is how much longer a caller bears silence than the called end does. So an agent
// that is cut off has ended its tasks before their launcher can start the work elsewhere.
const Margin = 8 * time.Second

// Open makes a call, and leaves the link open if that succeeds. request and reply are pointers, or nil where the service has none.
// The other end's refusal is a *protocol.Error; any other error is the link's.
func Open(link *wire.Link, node string, service protocol.Service, request, reply any) error {
	link.Send(&protocol.Hello{Version: protocol.Version, Node: node, Service: service, Link: link.ID, Patience: link.Patience() - Margin}, request)
	var refusal *protocol.Error
	err := link.Receive(&refusal)
	if err == nil {
		err = refusal.Err()
	}
	if err == nil && reply != nil {
		err = link.Receive(reply)
	}
	slog.Debug("called", "service", service, "node", node, "ok", err == nil)
	if err != nil {
		link.Close()
	}
	return err
}

// Call is Open for a service with nothing after its reply.
func Call(link *wire.Link, node string, service protocol.Service, request, reply any) error {
	defer link.Close()
	return Open(link, node, service, request, reply)
}

// Accept reads a caller's hello. Unless ok, it has refused the caller and closed the link.
func Accept(link *wire.Link, node string) (service protocol.Service, ok bool) {
	var hello protocol.Hello
	switch err := link.Receive(&hello); {
	case err != nil && hello.Version == 0: // another version's greeting may have other fields
		link.Close()
	case hello.Version != protocol.Version:
		Refuse(link, protocol.OtherVersion())
	case hello.Node != node && hello.Node != "" && node != "":
		Refuse(link, fmt.Errorf("the address of %s leads to %s", hello.Node, node))
	default:
		link.ID = hello.Link
		link.SetPatience(hello.Patience)
		slog.Debug("serving", "service", hello.Service)
		return hello.Service, true
	}
	return "", false
}

// Reply answers a call, with nil where the service has no reply.
func Reply(link *wire.Link, reply any) { link.Send(new(*protocol.Error), reply) }

// Refuse fails a call, and closes the link once the caller has read why.
func Refuse(link *wire.Link, err error) {
	link.Send(new(protocol.ErrorOf(err)))
	link.Finish()
}

// Answer serves a call with nothing after its reply.
func Answer[Request, Result any](link *wire.Link, work func(Request) (Result, error)) {
	var request Request
	if link.Receive(&request) != nil {
		return
	}
	result, err := work(request)
	if err != nil {
		Refuse(link, err)
		return
	}
	Reply(link, &result)
	link.Finish()
}

// Handler serves one accepted call.
type Handler func(service protocol.Service, link *wire.Link)

// Serve accepts a link's call, whichever node it is for, and closes the link when the handler returns.
func (h Handler) Serve(link *wire.Link) {
	defer link.Close()
	if service, ok := Accept(link, ""); ok {
		h(service, link)
	}
}

// LauncherSocket is where a launcher that forks its tasks itself answers for them, as an agent would.
func LauncherSocket(pid int) wire.Rendezvous { return wire.Rendezvous("launcher " + strconv.Itoa(pid)) }

// CallLauncher has a time limit, since the launcher may be stopped.
func CallLauncher(pid int, limit time.Duration, service protocol.Service, request, reply any) error {
	link, err := LauncherSocket(pid).Call()
	if err != nil {
		return err
	}
	if link == nil {
		return syscall.ECONNREFUSED
	}
	defer time.AfterFunc(limit, link.Close).Stop()
	return Call(link, "", service, request, reply)
}
