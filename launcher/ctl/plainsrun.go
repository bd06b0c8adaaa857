package ctl

// This file looks into the steps that Slurm runs without glaunch, in a job that may have no agents.

import (
	"bufio"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/process"
)

const (
	// probeFlag makes this program answer the requests on its standard input.
	probeFlag = "--glaunch-probe"
	// listFor spares the controller a question for each of top's frames.
	listFor = 5 * time.Second
)

// plainSrun is Slurm's side of a job.
type plainSrun struct {
	slurm.Client
	job *job.Job

	listed time.Time
	known  []ledger.Step

	visit   func() (process.Command, error)
	probers sync.Map // a function that returns its *prober, by node
}

func newPlainSrun(env slurm.Env, found *job.Job) *plainSrun {
	p := &plainSrun{Client: slurm.Client{Env: env, Supervisor: supervisor()}, job: found}
	p.visit = sync.OnceValues(func() (process.Command, error) { return p.Visit(found.ID, nil, []string{probeFlag}) })
	return p
}

// steps leaves out the script, and glaunch's agents and visits.
func (p *plainSrun) steps() ([]ledger.Step, error) {
	if time.Since(p.listed) < listFor {
		return p.known, nil
	}
	rows, err := p.Queue([]string{"StepID", "StepName", "Nodes", "NumTasks", "StartTime"}, "--steps", "--jobs="+p.job.ID)
	p.listed, p.known = time.Now(), nil
	for _, row := range rows {
		_, number, _ := strings.Cut(row[0], ".")
		id, unnumbered := strconv.Atoi(number)
		if unnumbered != nil || row[1] == slurm.AgentStepName || row[1] == slurm.VisitStepName {
			continue
		}
		tasks, _ := strconv.Atoi(row[3])
		started, _ := strconv.ParseInt(row[4], 10, 64)
		nodes, _ := hostlist.Expand(row[2])
		step := ledger.Step{
			ID: id, State: ledger.Running, Key: process.SlurmKey(p.job.ID, number), Name: row[1], Tasks: tasks, HandedOver: true, Started: time.Unix(started, 0),
		}
		for _, node := range nodes {
			step.Holdings = append(step.Holdings, engine.Holding{Node: node})
		}
		p.known = append(p.known, step)
	}
	return p.known, err
}

// prober is this program on another node, as a step that lasts as long as this process.
type prober struct {
	sync.Mutex
	requests *os.File
	replies  *bufio.Reader
}

func (p *plainSrun) probe(node string, request probe.Request) (reply probe.Reply, err error) {
	if p.job.Agents != nil || node == p.job.Here {
		return p.job.Probe(node, request)
	}
	start, _ := p.probers.LoadOrStore(node, sync.OnceValues(func() (*prober, error) { return p.startProber(node) }))
	remote, err := start.(func() (*prober, error))()
	if err != nil {
		return reply, err
	}
	remote.Lock()
	defer remote.Unlock()
	writeLine(remote.requests, &request)
	if readLine(remote.replies, &reply) != nil {
		return reply, errors.New("srun could not run glaunchctl there")
	}
	return reply, nil
}

func (p *plainSrun) startProber(node string) (*prober, error) {
	srun, err := p.visit()
	input, requests, inputErr := os.Pipe()
	replies, output, outputErr := os.Pipe()
	defer func() { _, _ = input.Close(), output.Close() }()
	err = errors.Join(err, inputErr, outputErr)
	if err != nil {
		return nil, err
	}
	srun.Args = slices.Insert(slices.Clone(srun.Args), len(srun.Args)-2, "--nodelist="+node)
	srun.Files, srun.Outlives = []int{int(input.Fd()), int(output.Fd()), process.Null}, true // it ends with its input
	_, err = p.Supervisor.Start(srun, func(process.Exit) {})
	return &prober{requests: requests, replies: bufio.NewReader(replies)}, err
}

func serveProbes(from io.Reader, to io.Writer) {
	for requests := bufio.NewReader(from); ; {
		var request probe.Request
		if readLine(requests, &request) != nil {
			return
		}
		writeLine(to, new(probe.Answer(supervisor(), request)))
	}
}

// writeLine uses text, since srun passes on whole lines. A failure shows when the answer is read.
func writeLine(to io.Writer, pointer any) { _, _ = fmt.Fprintf(to, "%x\n", codec.Encode(nil, pointer)) }

// readLine skips what a site's prolog prints.
func readLine(from *bufio.Reader, pointer any) error {
	for {
		line, err := from.ReadString('\n')
		data, notOurs := hex.DecodeString(strings.TrimSpace(line))
		if err != nil || notOurs == nil && codec.Decode(data, pointer) == nil {
			return err
		}
	}
}
