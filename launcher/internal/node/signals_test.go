package node

import (
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"glaunch/launcher/internal/protocol"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

// recorder is tasks that note what they get, and when.
type recorder struct {
	began time.Time
	mutex sync.Mutex
	got   []string
}

func (r *recorder) note(what string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.got = append(r.got, fmt.Sprintf("%s@%d", what, time.Since(r.began).Milliseconds()))
}

func (r *recorder) give(number syscall.Signal)    { r.note(unix.SignalName(number)) }
func (r *recorder) giveAll(number syscall.Signal) { r.note("all:" + unix.SignalName(number)) }
func (r *recorder) noteGiven(protocol.Signal)     {}
func (r *recorder) noteJobSignal(protocol.Signal) {}
func (r *recorder) kill()                         { r.note("kill") }

// event is a signal at a time in milliseconds. The zero signal is the launcher's death.
type event struct {
	at    int
	order protocol.Signal
}

func play(echo time.Duration, events ...event) string {
	tasks := &recorder{began: time.Now()}
	rule := &signalRule{target: tasks, killWait: 30 * time.Second, echo: echo}
	for _, e := range events {
		time.AfterFunc(time.Duration(e.at)*time.Millisecond, func() {
			if e.order.Number == 0 {
				rule.loseLauncher()
			} else {
				rule.hear(e.order)
			}
		})
	}
	time.Sleep(time.Hour)
	synctest.Wait()
	return strings.Join(tasks.got, " ")
}

func TestSignalRule(t *testing.T) {
	usr1 := func(at int, cause protocol.Source) event {
		return event{at, protocol.Signal{Number: unix.SIGUSR1, Source: cause}}
	}
	term := func(at int, cause protocol.Source) event {
		return event{at, protocol.JobSignal(unix.SIGTERM, cause)}
	}
	end := func(at int, cause protocol.Source) event {
		return event{at, protocol.Signal{Number: unix.SIGTERM, Source: cause, Intent: protocol.Terminate}}
	}
	for _, c := range []struct {
		name, want string
		events     []event
	}{
		{"Slurm signals only its task", "SIGUSR1@100", []event{usr1(0, protocol.FromShim)}},
		{"each of two", "SIGUSR1@100 SIGUSR1@300", []event{usr1(0, protocol.FromShim), usr1(200, protocol.FromShim)}},
		{"Slurm signals children first", "", []event{usr1(0, protocol.FromAgent), usr1(700, protocol.FromShim)}},
		{"Slurm signals the shim first", "", []event{usr1(0, protocol.FromShim), usr1(50, protocol.FromAgent)}},
		{"a stray signal to the agent is forgotten", "SIGUSR1@5100", []event{usr1(0, protocol.FromAgent), usr1(5000, protocol.FromShim)}},
		{"the launcher alone", "SIGUSR1@400", []event{usr1(0, protocol.FromLauncher)}},
		{"each of the launcher's", "SIGUSR1@400 SIGUSR1@500 SIGUSR1@600", []event{usr1(0, protocol.FromLauncher), usr1(100, protocol.FromLauncher), usr1(200, protocol.FromLauncher)}},
		{"a job's signal has one echo", "SIGUSR1@100 SIGUSR1@600", []event{usr1(0, protocol.FromShim), usr1(50, protocol.FromLauncher), usr1(200, protocol.FromLauncher)}},
		{"glaunchctl is no echo", "SIGUSR1@10 SIGUSR1@100", []event{usr1(0, protocol.FromShim), usr1(10, protocol.FromUser)}},
		{"the job's SIGTERM sets no end", "all:SIGTERM@100", []event{term(0, protocol.FromShim)}},
		{"the launcher's does", "all:SIGTERM@400 kill@30000", []event{end(0, protocol.FromLauncher)}},
		{"an echo of it too", "all:SIGTERM@200 kill@30000", []event{end(0, protocol.FromLauncher), term(100, protocol.FromShim)}},
		{"a step is asked to end once", "all:SIGTERM@0 kill@30000 kill@39000", []event{end(0, protocol.FromUser), end(9000, protocol.FromUser)}},
		{"a cancel long after the job's SIGTERM", "all:SIGTERM@100 all:SIGTERM@9000 kill@39000", []event{term(0, protocol.FromShim), end(9000, protocol.FromUser)}},
		{"the launcher dies", "kill@400", []event{{}}},
		{"it dies with the script", "all:SIGTERM@300 kill@30200", []event{{}, term(200, protocol.FromShim)}},
		{"it dies after the time to save", "all:SIGTERM@100 kill@60400", []event{term(0, protocol.FromShim), {at: 60000}}},
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := play(EchoWindow, c.events...); got != c.want {
				t.Errorf("%s: got %q, want %q", c.name, got, c.want)
			}
		})
	}
	synctest.Test(t, func(t *testing.T) {
		if got := play(0, usr1(0, protocol.FromLauncher), event{at: 5}); got != "SIGUSR1@0 kill@5" {
			t.Errorf("outside Slurm nothing waits, but got %q", got)
		}
	})
}

func TestAJobsSignalArrivesOnceInAnyOrder(t *testing.T) {
	rapid.Check(t, func(draw *rapid.T) {
		order := func(cause protocol.Source) protocol.Signal {
			return protocol.Signal{Number: unix.SIGUSR2, Source: cause}
		}
		events, fromSlurm := []event{{1000, order(protocol.FromShim)}}, 0
		if rapid.Bool().Draw(draw, "Slurm signals every process") {
			events, fromSlurm = append(events, event{1000 + rapid.IntRange(-99, 99).Draw(draw, "agent"), order(protocol.FromAgent)}), 1
		}
		if rapid.Bool().Draw(draw, "and the launcher") {
			events = append(events, event{1000 + rapid.IntRange(-299, 299).Draw(draw, "launcher"), order(protocol.FromLauncher)})
		}
		var got string
		synctest.Test(t, func(*testing.T) { got = play(EchoWindow, events...) })
		if strings.Count(got, "SIGUSR2")+fromSlurm != 1 {
			draw.Fatalf("%+v gave %q", events, got)
		}
	})
}
