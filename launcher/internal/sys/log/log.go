// Package log sends log/slog's debug lines to a file, if the user asks for that. Otherwise slog drops them unformatted.
//
// A line may hold ids, counts, names of nodes and kinds of message. It never holds a key, a command or a variable's value.
package log

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
)

// Variable names the folder.
const Variable = "GLAUNCH_DEBUG"

// Open starts this process's log, in a file of its own.
func Open(role string) error {
	folder := os.Getenv(Variable)
	if folder == "" {
		return nil
	}
	file, err := create(folder, role)
	if err != nil {
		return fmt.Errorf("cannot keep a log under %s: %w; name a folder that you can write to, or unset it", Variable, err)
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(file, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: inMicroseconds})))
	slog.Debug("started", "role", role, "parent", os.Getppid())
	return nil
}

func create(folder, role string) (*os.File, error) {
	folder, err := filepath.Abs(folder)
	if err == nil {
		err = os.MkdirAll(folder, 0o700)
	}
	if err != nil {
		return nil, err
	}
	_ = os.Setenv(Variable, folder) // children may start in another directory
	host, _ := os.Hostname()
	return os.CreateTemp(folder, fmt.Sprintf("%s.%s.%d.*.log", role, host, os.Getpid()))
}

// inMicroseconds is fine enough to order the lines of a step that takes two milliseconds.
func inMicroseconds(_ []string, attribute slog.Attr) slog.Attr {
	switch attribute.Key {
	case slog.TimeKey:
		return slog.String(slog.TimeKey, attribute.Value.Time().UTC().Format("2006-01-02T15:04:05.000000Z"))
	case slog.LevelKey:
		return slog.Attr{}
	}
	return attribute
}
