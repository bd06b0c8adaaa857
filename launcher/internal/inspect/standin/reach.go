package standin

// This file takes a request to a job: directly from inside it, and else in a short Slurm step.

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/sys/process"
)

// ServeFlag has glaunchctl answer a stand-in's request. The reply follows it on a line, since a task prolog may print too.
const ServeFlag = "--glaunch-stand-in"

// Each query of another job costs the controller a step, so a call makes only so many.
const (
	mostVisits   = 64
	visitsAtOnce = 8
	visitLimit   = 2 * time.Minute
)

// Serve answers a request inside the job. The history, if it was asked for, follows the reply.
func Serve(asked string, client slurm.Client, stdout io.Writer) (status int) {
	var r request
	if json.Unmarshal([]byte(asked), &r) != nil {
		return 1
	}
	answer := serve(ownLedger(client), r)
	_, _ = io.WriteString(stdout, "\n"+ServeFlag) // Encode's write fails too
	err := json.NewEncoder(stdout).Encode(answer)
	if err == nil {
		_, err = io.Copy(stdout, answer.history.Reader())
	}
	if err != nil {
		return 1
	}
	return 0
}

func (c *call) isInside(job string) bool { return c.Env.JobID() != "" && job == c.Env.LeaderID() }

func (c *call) send(job string, r request) (answer reply, err error) {
	if c.isInside(job) {
		answer = serve(c.open, r)
	} else if answer, err = c.visit(job, r); err != nil {
		return answer, err
	}
	if answer.Failure != "" {
		err = errors.New(answer.Failure)
	}
	return answer, err
}

func (c *call) visit(job string, r request) (answer reply, err error) {
	asked, _ := json.Marshal(r) // plain data
	srun, err := c.Visit(job, []string{"--input=none", "--chdir=/"}, []string{ServeFlag, string(asked)})
	if err != nil {
		return answer, err
	}
	if !r.Ended {
		output, err := c.Supervisor.Output(srun, visitLimit)
		_, readErr := readReply(bytes.NewReader(output), &answer)
		return answer, visitError(readErr, err)
	}
	var exit process.Exit
	files, err := history.Spool(func(to *os.File) (err error) {
		srun.Files = []int{process.Null, int(to.Fd()), process.Null}
		exit, err = c.Supervisor.Run(srun, visitLimit)
		return err
	})
	if err == nil && exit.Status != 0 {
		err = &process.Failure{Status: process.ShellStatus(exit.Status)}
	}
	if err != nil {
		files.Close()
		return answer, visitError(err, nil)
	}
	size, err := readReply(files[0], &answer)
	_, seekErr := files[0].Seek(size, io.SeekStart)
	answer.history = files
	return answer, visitError(cmp.Or(err, seekErr), nil)
}

// readReply returns where the reply ends.
func readReply(output io.Reader, answer *reply) (size int64, err error) {
	for lines := bufio.NewReader(output); err == nil; {
		var line []byte
		line, err = lines.ReadBytes('\n')
		size += int64(len(line))
		if text, isReply := bytes.CutPrefix(line, []byte(ServeFlag)); isReply {
			return size, json.Unmarshal(text, answer)
		}
	}
	return size, io.ErrUnexpectedEOF
}

// visitError prefers what srun said.
func visitError(err, srunErr error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("srun could not run glaunchctl there: %w", cmp.Or(srunErr, err))
}

// stepsOf returns the running steps of those jobs that are within reach.
func (c *call) stepsOf(jobs []string, r request) map[string]*stepList {
	lists := map[string]*stepList{}
	for job, answer := range c.repliesOf(jobs, r) {
		lists[job] = newStepList(answer.Running) // agents that are only just starting are hidden too
	}
	return lists
}

// repliesOf leaves out a job that is out of reach, with a warning.
func (c *call) repliesOf(jobs []string, r request) map[string]reply {
	jobs = slices.Compact(slices.Sorted(slices.Values(jobs)))
	if len(jobs) > mostVisits {
		c.say(fmt.Sprintf("warning: %d of these jobs run glaunch, so they are shown as Slurm sees them; name at most %d with -j", len(jobs), mostVisits))
		jobs = slices.DeleteFunc(jobs, func(job string) bool { return !c.isInside(job) })
	}
	answers, failures, turns := make([]reply, len(jobs)), make([]error, len(jobs)), make(chan struct{}, visitsAtOnce)
	var asking sync.WaitGroup
	for index, job := range jobs {
		turns <- struct{}{}
		asking.Go(func() {
			answers[index], failures[index] = c.send(job, r)
			<-turns
		})
	}
	asking.Wait()
	replies := map[string]reply{}
	for index, job := range jobs {
		if failures[index] != nil {
			c.say(fmt.Sprintf("warning: glaunch's steps in job %s are out of reach: %v", job, failures[index]))
		} else {
			replies[job] = answers[index]
		}
		for _, note := range answers[index].Notes {
			c.say("warning: " + note)
		}
	}
	return replies
}

func ownUID() string { return strconv.Itoa(os.Geteuid()) }
