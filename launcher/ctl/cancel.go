package ctl

// This file is `glaunchctl cancel`.

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/hashicorp/go-multierror"
	"github.com/urfave/cli/v2"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

func cancelCommand(attach attacher) *cli.Command {
	return &cli.Command{
		Name: "cancel", Usage: "end running or waiting steps, or send their tasks a signal", ArgsUsage: "STEP...",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "signal", Aliases: []string{"s"}, Value: "TERM", Usage: "the `SIGNAL`'s name or number; TERM is followed by KILL after the kill wait"},
		},
		Action: func(c *cli.Context) error {
			signal, err := process.ParseSignal(c.String("signal"))
			if err != nil {
				return err
			}
			job, err := attach()
			if err != nil {
				return err
			}
			ids, err := parseSteps(c.Args().Slice(), job.id)
			if err != nil {
				return err
			}
			return signalSteps(job.withItems(), ids, signal)
		},
	}
}

// signalSteps goes from the latest step back, so that no waiting one starts in the place of one just cancelled.
func signalSteps(board ledger.Inspector, ids []int, signal syscall.Signal) error {
	var failures *multierror.Error
	slices.Sort(ids)
	for _, id := range slices.Backward(slices.Compact(ids)) {
		failures = multierror.Append(failures, board.Signal(id, protocol.UserCancel(signal)))
	}
	return failures.ErrorOrNil()
}

func parseSteps(args []string, jobID string) (ids []int, err error) {
	if len(args) == 0 {
		return nil, errors.New("name the steps to cancel; glaunchctl steps lists their ids")
	}
	for _, arg := range args {
		for text := range strings.SplitSeq(arg, ",") {
			id, err := parseStep(text, jobID)
			if err != nil {
				return nil, err
			}
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// parseStep takes STEP, or JOB.STEP as scancel does.
func parseStep(text, jobID string) (int, error) {
	job, step, qualified := strings.Cut(strings.TrimSpace(text), ".")
	if !qualified {
		job, step = jobID, job
	}
	id, err := strconv.ParseUint(step, 10, 62)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a step's id, such as 3; glaunchctl steps lists them", text)
	}
	if job != jobID {
		return 0, fmt.Errorf("%.40q is a step of another job; run glaunchctl inside that job", text)
	}
	return int(id), nil
}
