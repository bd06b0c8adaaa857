package step

// This file decides what MPI is offered, and joins the nodes' PMI servers.

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
	"glaunch/pmi"
)

const offerVariable = "GLAUNCH_MPI"

// CheckMPI refuses a value of GLAUNCH_MPI that means nothing.
func CheckMPI(env slurm.Env) error {
	if wish := env.Get(offerVariable); !slices.Contains([]string{"", "all", "site", "none", "pmi2", "pmix"}, wish) {
		return fmt.Errorf("%s is %.40q; set it to site, all, none, pmi2 or pmix, or unset it", offerVariable, wish)
	}
	return nil
}

func (s *step) describeMPI() node.MPI {
	mpi := s.offerMPI(s.request, s.booking.Plan.Tasks)
	mpi.Name = "glaunch-" + strconv.FormatUint(uint64(s.key), 36)
	return mpi
}

func (s *Setting) offerMPI(request *Request, tasks int) node.MPI {
	mpi := node.MPI{Offer: request.MPI, OneHost: s.Rehearsal, InSlurmJob: s.isSlurmJob()}
	switch wish := s.Caller.Getenv(offerVariable); {
	case wish == "site":
		mpi.AsSrun, mpi.Offer = true, cmp.Or(mpi.Offer, s.Site.MpiDefault, "none")
	case mpi.Offer != "" || wish == "all":
	case wish != "":
		mpi.Offer = wish
	case len(request.Components) == 1 && submitsAJob(request.Components[0].Command, tasks):
		mpi.Offer = "none"
	}
	return mpi
}

func (s *Setting) isSlurmJob() bool {
	return !s.Rehearsal && slurm.Env(func(name string) (string, bool) { return process.Getenv(s.Caller.Env, name) }).JobID() != ""
}

// submitsAJob finds the calls of sbatch that would copy the offer into the next job, and can do without one.
// Under bash there is no need: the offer has a function for that.
func submitsAJob(command []string, tasks int) bool {
	if len(command) == 0 {
		return false
	}
	program := path.Base(command[0])
	return program == "sbatch" || tasks == 1 && program != "bash" && slices.ContainsFunc(command, namesSbatch)
}

func namesSbatch(argument string) bool {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\n;&|()[],`'\"", r) }
	return strings.Contains(argument, "sbatch") &&
		slices.ContainsFunc(strings.FieldsFunc(argument, isSeparator), func(word string) bool { return path.Base(word) == "sbatch" })
}

// srunWouldNotJoin tells whether an unchanged script may count on each task being a job of its own.
func (s *Setting) srunWouldNotJoin(mpi node.MPI) bool {
	return s.AsSrun && mpi.InSlurmJob && mpi.Offer == "" && s.Caller.Getenv(offerVariable) == "" && cmp.Or(s.Site.MpiDefault, "none") == "none"
}

// mpiLink is the launcher's side of a step's MPI. Its methods run in the supervision's goroutine.
type mpiLink struct {
	exchange *pmi.Exchange
	notify   *text.Console // until ranks have joined, if that is news
}

func newMPILink(v *supervision) *mpiLink {
	layout, mpi := &v.description.Layout, v.description.MPI
	send := func(part int, message *pmi.Message) { v.send(part, node.Order{Kind: node.ToPMI, PMI: message}) }
	link := &mpiLink{exchange: pmi.NewExchange(layout.MPIJob(mpi), send, func(exitCode int, reason string) {
		v.post(func() { v.fail(exitCode, reason) })
	})}
	if layout.Tasks > 1 && v.srunWouldNotJoin(mpi) {
		link.notify = v.Console
	}
	return link
}

func (m *mpiLink) receive(part int, message *pmi.Message) {
	if message.Kind == pmi.Joined && m.notify != nil {
		flag := "--mpi=pmi2"
		if message.Protocol == pmi.PMIx {
			flag = "--mpi=pmix"
		}
		m.notify.Notice("glaunch joins these tasks into one MPI job, which this site's srun (MpiDefault=none) would not; " +
			"add " + flag + " for one job, or --mpi=none for a job each")
		m.notify = nil
	}
	m.exchange.Receive(part, message)
}

func (m *mpiLink) exited(rank, status int) { m.exchange.Exited(rank, status) }
