package handover

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/job"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/protocol"
)

func TestRequestsAreReadPastPluginOptions(t *testing.T) {
	env := slurm.Env(func(string) (string, bool) { return "", false })
	for line, want := range map[string]int{"--container-image=x --uenv=y -N2 true": 1, "--nodes=2 --nodestat=1 true": 1, "--container-image x -N2 true": 0} {
		args := strings.Fields(line)
		invocation, err := options.Parse(args, env)
		if err != nil {
			t.Fatal(err)
		}
		got := requestsOf(Call{Args: args, Invocation: invocation, Env: env}.understood())
		if len(got) != want || want > 0 && got[0].MinNodes.Value != 2 {
			t.Errorf("%s: %+v", line, got)
		}
	}
}

// books grants n2 at once, and keeps the request.
type books struct {
	job.Books
	wanted protocol.BookingRequest
}

func (b *books) Book(_ context.Context, wanted protocol.BookingRequest, _ func(string)) (protocol.Booking, error) {
	b.wanted = wanted
	return protocol.Booking{StepID: 5, Plan: engine.Plan{Nodes: []engine.NodePlan{{Holding: engine.Holding{Node: "n2"}}}}}, nil
}

func TestSrunIsSentToTheNodesThatWereBooked(t *testing.T) {
	env := slurm.Env(func(string) (string, bool) { return "", false })
	for line, want := range map[string]string{
		"-N1 app": "1 [--nodelist=n2 -N1 app]", "-N1 -w n2 app": "1 [-N1 -w n2 app]", "--overlap -n1 -c1 app": "0 [--overlap -n1 -c1 app]",
	} {
		invocation, err := options.Parse(strings.Fields(line), env)
		if err != nil {
			t.Fatal(err)
		}
		ledger := &books{}
		child := &srunChild{Call: Call{Args: strings.Fields(line), Invocation: invocation, Env: env}, job: &job.Job{}, books: ledger}
		args, err := child.book(invocation, requestsOf(invocation))
		if got := fmt.Sprint(len(ledger.wanted.Requests), args); err != nil || got != want || !ledger.wanted.HandedOver || child.id != 5 {
			t.Errorf("%s: %s, %v", line, got, err)
		}
	}
}

func TestTheUsersPrologMakesWayForOurs(t *testing.T) {
	for line, want := range map[string]string{"--prolog=p app": "app", "-n1 --prol p app p": "-n1 app p", "--prolog=q app": "--prolog=q app"} {
		if got := strings.Join(withoutProlog(strings.Fields(line), "p"), " "); got != want {
			t.Errorf("%s became %s", line, got)
		}
	}
}

func TestSrunsStatusGivesTheEnding(t *testing.T) {
	child := &srunChild{}
	plain, signalled := child.outcome(3), child.outcome(139)
	child.cancelled.Store(true)
	if plain.Ending != "" || signalled.Ending != protocol.Signalled || child.outcome(0).Ending != protocol.Cancelled {
		t.Error(plain, signalled)
	}
}
