package agent

// This file is the link between an agent and its coordinator, at both ends.

import (
	"bytes"
	"errors"
	"os"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/ledger/file"
	"glaunch/launcher/internal/sys/statedir"
	"glaunch/launcher/internal/sys/wire"
)

// Enrolment makes an agent one of the job's.
type Enrolment struct {
	Allocation slurm.NodeAllocation
	Site       slurm.Site
	Home       string   // holds unless the node remembers another
	Env        []string // that srun was given, if it started the agent
}

// Enrolled answers an Enrolment.
type Enrolled struct {
	Rival    *Roster // another coordinator serves the job, and nothing else is set
	Failure  string
	Hardware engine.Node
	Home     Home // with StateDir and Mounts as they are on this node
}

// Directive goes from the coordinator to an agent. One thing in it is set.
type Directive struct {
	Stale    bool    // the roster has changed
	Answer   *Answer // to the Query with that ID
	ID       int
	Unusable *[]string // for the ledger, at its home
}

// Notice goes from an agent to the coordinator. One thing in it is set.
type Notice struct {
	Retired bool
	Query   *Query
	ID      int
	Caller  bool // a launcher waits for the ledger
}

// Enrol opens the control link to a new agent.
func (r *Roster) Enrol(member *Member, here string, enrolment *Enrolment) (*wire.Link, Enrolled, error) {
	var answer Enrolled
	link, err := r.dial(member, here, forControl, enrolment, &answer)
	if err == nil && answer.Failure != "" {
		link.Close()
		err = errors.New(member.Name + ": " + answer.Failure)
	}
	return link, answer, err
}

// AnswerCaller dials back for a launcher that waits for the ledger, so that the
// coordinator's host, often behind a firewall, needs no open port.
func (r *Roster) AnswerCaller(member *Member, here string) (*wire.Link, error) {
	return r.dial(member, here, forAnswer, nil, nil)
}

func (a *agent) followCoordinator(link *wire.Link) {
	var enrolment Enrolment
	if link.Receive(&enrolment) != nil {
		return
	}
	answer, err := a.enrol(link, &enrolment)
	answer.Failure = verdictOf(err).Text
	defer a.loseCoordinator()
	if accept(link, &answer); err != nil || answer.Rival != nil {
		link.Finish()
		return
	}
	go a.config.Secret.Serve(a.seat, a.handle)
	for {
		var directive Directive
		if link.Receive(&directive) != nil {
			return
		}
		a.obey(directive)
	}
}

func (a *agent) enrol(link *wire.Link, enrolment *Enrolment) (answer Enrolled, err error) {
	a.mutex.Lock()
	a.enrolled = true
	a.mutex.Unlock()
	if answer.Rival, err = a.takeSeat(); answer.Rival != nil || err != nil {
		return answer, err
	}
	a.hardware = slurm.ReadGRESConf(os.LookupEnv).Complete(enrolment.Allocation).Apply(a.hardware)
	a.home = Home{Host: rememberHome(a.stateDir, enrolment.Home), StateDir: a.stateDir, Mounts: Mounts()}
	a.settle(enrolment)
	if a.home.Host == a.name {
		if a.ledger, err = file.Open(a.stateDir, a.sweeper()); err != nil {
			return answer, err
		}
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.coordinator = link
	return Enrolled{Hardware: a.hardware, Home: a.home}, nil
}

// takeSeat waits for a predecessor, which lets go as soon as it has lost its coordinator.
func (a *agent) takeSeat() (rival *Roster, err error) {
	const patience = 10 * time.Second
	seat := agentSeat(a.config.Scope, a.name)
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if a.seat, err = seat.Take(); a.seat != nil || err != nil {
			return nil, err
		}
		if rival, err = askSeat(seat, Query{}); err != nil || rival != nil && !bytes.Equal(rival.Secret.Key, a.config.Secret.Key) {
			return rival, err
		}
	}
	return nil, errors.New("an earlier agent does not make way")
}

// rememberHome keeps the ledger where it is when a later coordinator runs on another host.
func rememberHome(stateDir, proposed string) string {
	if remembered := RememberedHome(stateDir); remembered != "" {
		return remembered
	}
	_ = os.Symlink(proposed, statedir.Folder(stateDir).Path(statedir.Home)) // written in one move
	return proposed
}

// RememberedHome returns the host of the ledger as a node's state folder has it, or "".
func RememberedHome(stateDir string) string {
	host, _ := os.Readlink(statedir.Folder(stateDir).Path(statedir.Home))
	return host
}

func (a *agent) obey(directive Directive) {
	if directive.Unusable != nil && a.ledger != nil {
		a.unusable.Store(directive.Unusable)
		go a.noteUnusable()
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if directive.Stale {
		a.roster = nil
	}
	if asker := a.askers[directive.ID]; asker != nil && directive.Answer != nil {
		delete(a.askers, directive.ID)
		asker <- *directive.Answer
		if a.roster = directive.Answer.Roster; a.roster != nil && a.roster.lacksAgents() {
			a.roster = nil // so that the next query starts them
		}
	}
}

// noteUnusable runs apart from the link, since a stopped launcher may hold the ledger's lock.
func (a *agent) noteUnusable() {
	a.noting.Lock()
	defer a.noting.Unlock()
	_ = a.ledger.SetDown(*a.unusable.Load()) // a step that lands there all the same is placed again
}

func (r *Roster) lacksAgents() bool {
	for index := range r.Members {
		if r.Members[index].Status == Absent {
			return true
		}
	}
	return false
}

// ask is the agent's Directory. Without a coordinator it has no roster.
func (a *agent) ask(query Query) (*Roster, error) {
	a.mutex.Lock()
	if roster := a.roster; a.coordinator == nil || roster != nil && len(query.Lost) == 0 {
		a.mutex.Unlock()
		return roster, nil
	}
	answer := make(chan Answer, 1)
	a.lastQuery++
	a.askers[a.lastQuery] = answer
	a.coordinator.Send(&Notice{Query: &query, ID: a.lastQuery})
	a.mutex.Unlock()
	return (<-answer).results()
}

func (a *agent) tellCoordinator(news Notice) (told bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.coordinator != nil {
		a.coordinator.Send(&news)
	}
	return a.coordinator != nil
}

// loseCoordinator makes way for a successor. The running steps need no coordinator, and go on.
func (a *agent) loseCoordinator() {
	if a.seat != nil {
		_ = a.seat.Close()
	}
	a.mutex.Lock()
	a.coordinator, a.roster = nil, nil
	for id, asker := range a.askers {
		delete(a.askers, id)
		close(asker)
	}
	a.mutex.Unlock()
	a.retire()
}
