// Package ctl is glaunchctl, which shows and steers a job's steps, since squeue and scancel cannot see them.
package ctl

import (
	"context"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"glaunch/engine"
	"glaunch/launcher/internal/ledger"
)

// attached is the job that a command looks at.
type attached struct {
	id         string
	allocation engine.Allocation
	board      ledger.Inspector
}

// attacher finds the job. Commands call it only once their arguments are known to be good.
type attacher func() (attached, error)

// Run runs a command line, given with the program's name, and returns the exit status.
func Run(ctx context.Context, args []string, getenv func(string) (string, bool), stdout, stderr io.Writer) int {
	return run(ctx, args, commands(attachTo(getenv)), stdout, stderr)
}

func commands(attach attacher) []*cli.Command {
	return []*cli.Command{stepsCommand(attach), cancelCommand(attach), historyCommand(attach), topologyCommand(attach)}
}

func run(ctx context.Context, args []string, commands []*cli.Command, stdout, stderr io.Writer) int {
	for _, command := range commands {
		command.OnUsageError, command.HideHelpCommand = usageError, true
	}
	app := &cli.App{
		Name: "glaunchctl", Usage: "show and steer the steps that glaunch runs in this job",
		Commands: commands, Action: noCommand, Writer: stdout, ErrWriter: stderr,
		OnUsageError: usageError, ExitErrHandler: func(*cli.Context, error) {},
	}
	if err := app.RunContext(ctx, args); err != nil {
		report(stderr, err)
		return 1
	}
	return 0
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
		_, _ = fmt.Fprintf(stderr, "glaunchctl: error: %s\n", printable(failure.Error()))
	}
}
