package ctl

// This file takes options as Slurm's commands do: anywhere on the line, and a short one with its value attached.

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// optionsFirst rewrites a command line for cli, which takes all after the first step for steps too.
func optionsFirst(app *cli.App, args []string) []string {
	options, operands, flags := []string{args[0]}, []string(nil), app.Flags
	var command *cli.Command
	for at := 1; at < len(args); at++ {
		word := args[at]
		isOperand := len(word) < 2 || word[0] != '-'
		switch {
		case word == "--":
			return slices.Concat(options, args[at:at+1], operands, args[at+1:])
		case isOperand && command != nil:
			operands = append(operands, word)
		case isOperand && app.Command(word) != nil:
			command = app.Command(word)
			options, flags = append(options, word), command.Flags
		case isOperand:
			return append(options, args[at:]...)
		case takesValue(flags, strings.TrimLeft(word, "-")):
			if at+1 == len(args) {
				return append(options, word) // so that no step is taken for the missing value
			}
			at++
			options = append(options, word, args[at])
		case takesValue(flags, word[1:2]) && findFlag(flags, word[1:]) == nil:
			options = append(options, word[:2], word[2:])
		default:
			options = append(options, word)
		}
	}
	return append(options, operands...)
}

// findFlag takes NAME or NAME=VALUE.
func findFlag(flags []cli.Flag, spelling string) cli.Flag {
	name, _, _ := strings.Cut(spelling, "=")
	if at := slices.IndexFunc(flags, func(flag cli.Flag) bool { return slices.Contains(flag.Names(), name) }); at >= 0 {
		return flags[at]
	}
	return nil
}

func takesValue(flags []cli.Flag, name string) bool {
	flag, isKnown := findFlag(flags, name).(cli.DocGenerationFlag)
	return isKnown && flag.TakesValue() && !strings.Contains(name, "=")
}
