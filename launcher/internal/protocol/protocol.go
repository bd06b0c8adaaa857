// Package protocol is what glaunch's processes say to each other, as plain data.
// A plugin keeps the messages between its own two halves, and so does the ledger.
package protocol

import "time"

// Hello opens every link, and an *Error answers it. Neither layout ever changes, so any two versions can refuse each other.
type Hello struct {
	Version  uint64
	Node     string // whom the caller means; empty for whoever is there
	Service  Service
	Link     uint64        // names the link in a Ping
	Patience time.Duration // after so long a silence, the called end gives the caller up
}

// Service is what a link is for. A plugin's has the plugin's name.
type Service string

// The services, each with its request and its reply.
const (
	RunStep     Service = "step"      // an Assignment; then a stream of Requests and Events
	Ping        Service = "ping"      // the id of a link whose caller is still there
	CleanUp     Service = "clean-up"  // a process.Tracker
	ListSteps   Service = "steps"     // a process.StepKey; the []RunningStep that it covers
	SignalStep  Service = "signal"    // a SignalRequest
	JobSignals  Service = "signals"   // nothing; then a Signal for each of the job's
	GetTable    Service = "table"     // a TableRequest; a *NodeTable, which is nil while there is no coordinator
	UseLedger   Service = "ledger"    // nothing; then the ledger's calls and replies
	Control     Service = "control"   // an Enrolment; Enrolled; then ControlRequests and ControlEvents
	CallingBack Service = "call-back" // nothing; then the agent is the caller, and opens a service of the coordinator
)

// Release is what all the programs give as their version.
const Release = "0.2.0"
