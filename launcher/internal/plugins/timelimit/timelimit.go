// Package timelimit is -t. The nodes keep the time, since they alone know when the job was suspended.
package timelimit

import (
	"fmt"
	"syscall"
	"time"

	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
)

const name = "timelimit"

// Launcher ends the step when the first node says that its time is up.
func Launcher() step.Plugin { return step.Plugin{Name: name, NativeOnly: true, Begin: begin} }

func begin(s *step.Step) *step.Hooks {
	limit := &s.Request.TimeLimit // a later try has what is left
	if *limit == 0 {
		return nil
	}
	expired, stopWaking := false, func() {}
	expire := func(t *step.Try) {
		if !expired {
			expired = true
			t.Console.Error(fmt.Sprintf("*** STEP %s ON %s CANCELLED AT %s DUE TO TIME LIMIT ***", t.Name(), t.NodeName(0), time.Now().Format("2006-01-02T15:04:05")))
			t.Cancel(protocol.TimedOut, protocol.Termination())
		}
	}
	return &step.Hooks{
		Settings: func(*step.Try) any { return limit },
		OnStart: func(t *step.Try) {
			stopWaking = process.ContinueAfter(*limit)
			t.After(*limit, func() { whenCutOff(t, expire) })
		},
		OnMessage: func(t *step.Try, _ int, _ protocol.PluginMessage) { expire(t) },
		AfterTry: func(*step.Try) bool {
			stopWaking()
			return false
		},
	}
}

// whenCutOff goes by the launcher's clock where no node is left to tell the time.
func whenCutOff(t *step.Try, expire func(*step.Try)) {
	if t.IsCutOff() {
		expire(t)
	} else {
		t.After(time.Second, func() { whenCutOff(t, expire) })
	}
}

// Node ends its own tasks too, since the launcher may be stopped.
func Node() node.Plugin { return node.Plugin{Name: name, Prepare: prepare} }

func prepare(t *node.Tasks) (*node.Hooks, error) {
	var limit time.Duration
	if !t.Settings(name, &limit) {
		return nil, nil
	}
	c := &clock{}
	return &node.Hooks{
		OnStart: func() {
			c.start(limit, func() {
				t.Tell(name, &struct{}{})
				t.Send(protocol.Termination().Request())
			})
		},
		OnJobSignal: func(signal protocol.Signal) {
			switch signal.Number {
			case syscall.SIGTSTP:
				c.pause()
			case syscall.SIGCONT:
				c.resume()
			}
		},
		OnEnd: c.stop,
	}, nil
}
