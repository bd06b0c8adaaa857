// Package ctl is glaunchctl, which shows and steers a job's steps.
package ctl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/inspect/diagnosis"
	"glaunch/launcher/internal/inspect/standin"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/text"
)

// attached is the job that a command works on.
type attached struct {
	id         string
	allocation engine.Allocation
	board      ledger.Inspector
	probe      diagnosis.Prober
	callNode   ledger.CallNode
	rehearsal  bool
	plainSrun  *plainSrun // nil outside Slurm
}

// attacher finds the job. Commands call it only once their arguments are known to be good.
// With --job it runs the whole command line inside that job, and returns an exitStatus for the command to pass up.
type attacher func() (attached, error)

// Run runs a command line, given with the program's name, and returns the exit status.
// Under the name of one of Slurm's commands, it is the stand-in for that.
func Run(ctx context.Context, args []string, getenv func(string) (string, bool), stdout, stderr io.Writer) int {
	env := slurm.Env(getenv)
	switch name := filepath.Base(args[0]); {
	case standin.Exists(name):
		return standin.Run(name, args[1:], slurm.Client{Env: env, Supervisor: supervisor()}, stdout, stderr)
	case len(args) == 2 && args[1] == probeFlag:
		serveProbes(os.Stdin, stdout)
		return 0
	case len(args) == 3 && args[1] == standin.ServeFlag:
		return standin.Serve(args[2], slurm.Client{Env: env, Supervisor: supervisor()}, stdout)
	}
	return control(ctx, args, env, stdout, stderr)
}

// control is glaunchctl under its own name.
func control(ctx context.Context, args []string, env slurm.Env, stdout, stderr io.Writer) int {
	visiting := len(args) > 1 && args[1] == visitingFlag
	if visiting {
		args = args[1:]
	}
	var named jobOption
	var found attached
	goInside := func() error {
		if visiting || !named.isElsewhere(env) {
			return nil
		}
		return visit(env, named.id, args[1:], stderr)
	}
	attach := func() (_ attached, err error) {
		if err := goInside(); err != nil {
			return found, err
		}
		found, err = attachTo(env, visiting)
		return found, err
	}
	all := commands(attach, func(wanted func(*history.Record) bool) (*history.Log, error) {
		if visiting || !named.isElsewhere(env) {
			return nil, nil
		}
		return readKept(slurm.Client{Env: env, Supervisor: supervisor()}, named.id, stderr, wanted)
	})
	check := all[slices.IndexFunc(all, func(c *cli.Command) bool { return c.Name == "check" })]
	checkHere := check.Action
	check.Action = func(c *cli.Context) error { // it opens the job by itself
		if err := goInside(); err != nil {
			return err
		}
		if visiting {
			slurm.Client{Env: env, Supervisor: supervisor()}.ForgetVisit()
		}
		return checkHere(c)
	}
	status := run(ctx, args, all, stdout, stderr, named.flag())
	if !slices.Contains(args, "--json") && lacksJob(env, found) {
		_, _ = fmt.Fprintln(stderr, "glaunchctl: this shell is in no job; name one with --job ID, as squeue --me lists them")
	}
	return status
}

func commands(attach attacher, kept keptFinder) []*cli.Command {
	return []*cli.Command{
		stepsCommand(attach), cancelCommand(attach), ranksCommand(attach), stacksCommand(attach), topCommand(attach), historyCommand(attach, kept),
		farmCommand(), topologyCommand(attach), checkCommand(),
	}
}

func run(ctx context.Context, args []string, commands []*cli.Command, stdout, stderr io.Writer, common ...cli.Flag) int {
	for _, command := range commands {
		command.OnUsageError, command.HideHelpCommand = usageError, true
		command.Flags = append(command.Flags, common...)
	}
	app := &cli.App{
		Name: "glaunchctl", Usage: "show and steer the steps that glaunch runs in a job", Flags: common, Version: protocol.Release,
		Commands: commands, Action: noCommand, Writer: stdout, ErrWriter: stderr,
		OnUsageError: usageError, ExitErrHandler: func(*cli.Context, error) {},
	}
	var status exitStatus
	if err := app.RunContext(ctx, optionsFirst(app, args)); err != nil && !errors.As(err, &status) {
		report(stderr, err)
		return 1
	}
	return int(status)
}

func noCommand(c *cli.Context) error {
	if c.Args().Present() {
		return fmt.Errorf("there is no command %.40q; glaunchctl --help lists them", c.Args().First())
	}
	return cli.ShowAppHelp(c)
}

func usageError(c *cli.Context, err error, _ bool) error {
	return fmt.Errorf("%w; %s --help lists the options", err, c.Command.HelpName)
}

func noArguments(c *cli.Context) error {
	if c.Args().Present() {
		return usageError(c, fmt.Errorf("%s takes no argument, but got %.40q", c.Command.Name, c.Args().First()), true)
	}
	return nil
}

// report gives each of several failures a line.
func report(stderr io.Writer, err error) {
	failures := []error{err}
	if many, ok := err.(interface{ WrappedErrors() []error }); ok {
		failures = many.WrappedErrors()
	}
	for _, failure := range failures {
		_, _ = fmt.Fprintf(stderr, "glaunchctl: error: %s\n", text.Printable(failure.Error()))
	}
}
