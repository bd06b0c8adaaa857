package step

// This file decides what MPI is offered, and joins the nodes' PMI servers.

import (
	"cmp"
	"strconv"

	"glaunch/launcher/internal/node"
	"glaunch/pmi"
)

func (s *step) describeMPI() node.MPI {
	return node.MPI{Name: "glaunch-" + strconv.FormatUint(uint64(s.key), 36), Offer: cmp.Or(s.request.MPI, s.Site.MPI), OneHost: s.Rehearsal}
}

// mpiLink is the launcher's side of a step's MPI. Its methods run in the supervision's goroutine.
type mpiLink struct{ exchange *pmi.Exchange }

func newMPILink(v *supervision) *mpiLink {
	send := func(part int, message *pmi.Message) { v.send(part, node.Order{Kind: node.ToPMI, PMI: message}) }
	return &mpiLink{pmi.NewExchange(v.description.Layout.MPIJob(v.description.MPI), send, func(exitCode int, reason string) {
		v.post(func() { v.fail(exitCode, reason) })
	})}
}

func (m *mpiLink) receive(part int, message *pmi.Message) { m.exchange.Receive(part, message) }

func (m *mpiLink) exited(rank, status int) { m.exchange.Exited(rank, status) }
