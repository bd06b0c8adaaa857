package retries

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"glaunch/engine"
	"glaunch/launcher/internal/cluster/allocation"
	"glaunch/launcher/internal/protocol"
)

// playing is a step on n1 to n3, with the spares n4 and n5.
type playing struct {
	job engine.Allocation
	*evidence
	*lineup
	missing []string
}

func newPlaying(t *testing.T, request engine.Request) *playing {
	job, _ := allocation.Described("nodes=5,sockets=2,cores=2")
	request.Excluded = append(request.Excluded, "n4", "n5")
	plan, err := engine.Place(job, []engine.Request{request}, engine.Usage{})
	if err != nil {
		t.Fatal(err)
	}
	return &playing{job: job, evidence: newEvidence(), lineup: newLineup(plan, []engine.Request{request}, []string{"n4", "n5"})}
}

// play takes events such as "first:n2", each of which ends a try.
func (p *playing) play(events string) {
	for event := range strings.FieldsSeq(events) {
		kind, list, _ := strings.Cut(event, ":")
		nodes, try := strings.Split(list, ","), ended{nodes: p.nodes(), took: time.Minute}
		switch kind {
		case "first", "other", "late":
			try.failure = &protocol.Failure{Rank: new(1), Node: list, Cause: strings.Replace(kind, "late", "first", 1)}
		case "shared":
			try.failure = &protocol.Failure{Cause: "first"}
		case "lost":
			try.lost = nodes
		}
		if kind == "late" || list == "long" {
			try.took = time.Hour
		}
		p.noteTry(try)
		for _, node := range nodes {
			if found, checked := map[string]standing{"lost": absent, "unfit": unfit, "fit": clean}[kind]; checked {
				p.noteCheck(node, found, "its check failed")
			}
		}
		_, p.missing = p.mend(&p.job, p.evidence)
	}
	p.closeTrials(func(trial) bool { return true })
}

func TestTheRules(t *testing.T) {
	for _, c := range []struct{ rule, events, nodes, blamed, avoided, missing string }{
		{"one failure is no evidence", "first:n2", "n1 n2 n3", "", "", ""},
		{"nor are two with another between", "first:n2 first:n1 first:n2 shared first:n2", "n1 n2 n3", "", "", ""},
		{"twice running is", "first:n2 first:n2", "n1 n4 n3", "n2", "n2", ""},
		{"a shared failure spends no spare", "shared shared shared", "n1 n2 n3", "", "", ""},
		{"one that follows the rank clears the node", "first:n2 first:n2 first:n4", "n1 n4 n3", "", "", ""},
		{"and spends no further spare", "first:n2 first:n2 first:n4 first:n4 first:n4", "n1 n4 n3", "", "", ""},
		{"the cleared node is a spare again", "first:n2 first:n2 first:n4 lost:n1 lost:n3", "n5 n4 n2", "n1 n3", "", ""},
		{"another cause on the spare clears nobody", "first:n2 first:n2 other:n4", "n1 n4 n3", "n2", "n2", ""},
		{"nor does one after the spare has proved itself", "first:n2 first:n2 shared:long first:n4", "n1 n4 n3", "n2", "n2", ""},
		{"a lost node is replaced, and left to the job's own watch", "lost:n3", "n1 n2 n4", "n3", "", ""},
		{"the loss of all blames none", "lost:n1,n2,n3 fit:n1,n2,n3", "n4 n5 n3", "", "", ""},
		{"nor does that of all but one", "lost:n2,n3 fit:n2,n3", "n1 n4 n5", "", "", ""},
		{"a failed check", "unfit:n1", "n4 n2 n3", "n1", "n1", ""},
		{"a spare that fails its check is passed over", "unfit:n4 lost:n2", "n1 n5 n3", "n4 n2", "n4", ""},
		{"with no spare left the step lacks a node", "unfit:n4,n5 lost:n2", "n1 n2 n3", "n4 n5 n2", "n4 n5", "n2"},
		{"until one is fit again", "unfit:n4,n5 lost:n2 fit:n5", "n1 n5 n3", "n4 n5 n2", "n4 n5", ""},
		{"a suspect stays if there is nothing better", "unfit:n4,n5 first:n2 first:n2", "n1 n2 n3", "n4 n5", "n4 n5", ""},
	} {
		p := newPlaying(t, engine.Request{})
		p.play(c.events)
		var blamed []string
		for _, bad := range p.untold {
			blamed = append(blamed, bad.Node)
		}
		got := fmt.Sprint(p.nodes(), blamed, p.verdicts.Bad, p.missing)
		if want := fmt.Sprintf("[%s] [%s] [%s] [%s]", c.nodes, c.blamed, c.avoided, c.missing); got != want {
			t.Errorf("%s: got %s, want %s", c.rule, got, want)
		}
	}
}

func TestANamedNodeIsReplacedOnlyWithSpares(t *testing.T) {
	p := newPlaying(t, engine.Request{Hosts: []string{"n1", "n2"}})
	p.reserved = nil
	if p.play("lost:n2"); !slices.Equal(p.missing, []string{"n2"}) {
		t.Error(p.nodes())
	}
}

func TestASpareHasExactlyTheRanksAndBindingsOfItsNode(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		request := engine.Request{
			Tasks: engine.Count{Value: 3 + random.IntN(4)}, MinNodes: engine.Count{Value: 3}, CPUsPerTask: engine.Count{Value: random.IntN(3)},
			Distribution: engine.Distribution{Nodes: []engine.Order{engine.DefaultOrder, engine.Block, engine.Cyclic, engine.Plane}[random.IntN(4)], PlaneSize: 2},
		}
		p := newPlaying(t, request)
		p.play(fmt.Sprint("lost:n", 1+random.IntN(3)))
		plan, err := engine.Place(p.job, p.wanted(), engine.Usage{})
		if err != nil {
			t.Fatal(request, err)
		}
		p.restore(&plan)
		for index, part := range plan.Nodes {
			if first := p.plan.Nodes[index]; part.Node != first.Node || fmt.Sprint(part.Tasks) != fmt.Sprint(first.Tasks) {
				t.Fatalf("%+v: %v has become %v", request, first, part)
			}
		}
	}
}

func TestTriesThatFailAtOnceSlowDown(t *testing.T) {
	var r run
	var pauses []float64
	for _, took := range []int{1, 1, 1, 1, 600, 1, 1, 1, 1, 1, 1, 1, 1, 1} {
		pauses = append(pauses, r.slowDown(time.Duration(took)*time.Second).Seconds())
	}
	if diff := cmp.Diff([]float64{0, 1, 2, 4, 0, 0, 1, 2, 4, 8, 16, 32, 60, 60}, pauses); diff != "" {
		t.Error(diff)
	}
}
