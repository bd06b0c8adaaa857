package node

// This file is what a plugin's node half can hook, and what it can do.

import (
	"errors"
	"maps"
	"slices"
	"syscall"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/wire"
)

// Plugin is a feature's half on a node. Either function may be nil.
type Plugin struct {
	Name string
	// Prepare is called before a step is ready, and returns nil to leave the step alone.
	// An error refuses the step. One of the kind protocol.ErrUnavailable has it placed again.
	Prepare func(*Tasks) (*Hooks, error)
	Watches bool // it is also prepared for tasks that Slurm forks
	// Serve answers a call to the service that has the plugin's name.
	Serve func(link *wire.Link, own Local)
}

// Hooks are called in the order of the plugins, from several goroutines. Any may be nil.
type Hooks struct {
	Descriptors int // that the plugin will open for this step

	OnStart     func()       // when the launcher says start
	BeforeTasks func() error // once, when nothing else keeps the tasks from starting
	BeforeFork  func(*Fork) error
	// OnOutput sees what a task writes to descriptor 1 or 2, wherever it goes. Where both go to one place, they come as 2.
	OnOutput    func(rank, descriptor int, data []byte)
	OnExit      func(*Fork, *protocol.TaskExit) // may block, and may add to the exit before the launcher hears of it
	OnJobSignal func(protocol.Signal)
	OnMessage   func(protocol.PluginMessage) // from the launcher half; never before BeforeTasks has had its turn
	AfterTasks  func()                       // before what the tasks left behind is ended
	OnEnd       func()                       // when all output has been taken, also for a step that never started; the last chance to Send

	plugin string
}

// Fork is one task, from before it starts.
type Fork struct {
	Task      *engine.Task
	Variables []string        // to add to the task's: NAME=value, or NAME to unset
	Command   process.Command // Env is set after the hooks, and so is Path unless one of them has
	PID       int             // 0 if it never ran
}

// Settings fills in what the plugin's launcher half has sent for this step, and tells whether it sent anything.
func (t *Tasks) Settings(plugin string, pointer any) bool {
	at := slices.IndexFunc(t.Step.Plugins, func(m protocol.PluginMessage) bool { return m.Plugin == plugin })
	if at >= 0 {
		t.Step.Plugins[at].Unpack(pointer)
	}
	return at >= 0
}

// Tell sends plain data to the plugin's launcher half.
func (t *Tasks) Tell(plugin string, pointer any) {
	t.emit(protocol.Event{Kind: protocol.FromPlugin, Message: protocol.Pack(plugin, pointer)})
}

// Warn has the launcher print a warning about this node.
func (t *Tasks) Warn(reason string) {
	t.emit(protocol.Event{Kind: protocol.Warning, Error: t.errorHere(errors.New(reason))})
}

// Fail ends the step on all nodes, with a status for the launcher.
func (t *Tasks) Fail(status int, reason string) { t.fail(status, errors.New(reason)) }

// PIDs lists the living tasks.
func (t *Tasks) PIDs() []int {
	if t.IsWatched() {
		return t.watchedPIDs()
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return slices.Collect(maps.Keys(t.pids))
}

// PID returns a task's process id, or 0 if it has not started.
func (t *Tasks) PID(fork *Fork) int {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return fork.PID
}

// Ending returns the signal with which the tasks have been told to end, or 0.
func (t *Tasks) Ending() syscall.Signal {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.ending()
}

// Pause waits, and tells whether the step still has processes here afterwards.
func (t *Tasks) Pause(span time.Duration) bool {
	select {
	case <-t.gone:
		return false
	case <-time.After(span):
		return true
	}
}

// IsWriting tells whether output is being passed on just now, which a slow reader can hold up for long.
func (t *Tasks) IsWriting() bool { return t.writing.Load() }

func (t *Tasks) preparePlugins() error {
	for _, plugin := range t.runner.plugins {
		if plugin.Prepare == nil || t.IsWatched() && !plugin.Watches {
			continue
		}
		hooks, err := plugin.Prepare(t)
		if err != nil {
			return err
		}
		if hooks != nil {
			hooks.plugin = plugin.Name
			t.hooks = append(t.hooks, hooks)
			t.descriptors += hooks.Descriptors
			t.watchesOutput = t.watchesOutput || hooks.OnOutput != nil
		}
	}
	return nil
}
