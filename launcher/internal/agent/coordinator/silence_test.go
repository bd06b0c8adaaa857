package coordinator

import (
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
)

// withSilentNode runs a test from the moment when n2's link is doubted.
func withSilentNode(t *testing.T, test func(rig)) {
	inJob(t, nil, func(r rig) {
		r.expect("UUU")
		r.with(func() { r.troubles["n2"] = silent })
		r.agent("n2").doubt()
		r.expect("U?U")
		test(r)
	})
}

func TestAnOutageCostsNothingUntilTheTimeout(t *testing.T) {
	withSilentNode(t, func(r rig) {
		time.Sleep(slurm.DefaultNodeTimeout - 10*time.Second)
		r.expect("U?U")
		r.with(func() {
			if r.troubles["n2"] = healthy; !reflect.DeepEqual(r.health.Silent, []string{"n2"}) || len(r.health.Down) > 0 {
				r.Errorf("the ledger was told %+v", r.health)
			}
		})
		time.Sleep(6 * time.Second)
		if r.expect("UUU"); len(r.health.Silent) > 0 {
			r.Errorf("the ledger still has %+v", r.health)
		}
		r.expectSruns("")
	})
}

func TestALongerOneGivesTheNodeUpUntilItReturns(t *testing.T) {
	withSilentNode(t, func(r rig) {
		time.Sleep(slurm.DefaultNodeTimeout + 10*time.Second)
		r.expect("UDU")
		r.with(func() { r.troubles["n2"] = healthy })
		time.Sleep(10 * time.Second)
		r.expect("UUU")
		r.expectSruns("n2")
	})
}

func TestSlurmsWordEndsTheWait(t *testing.T) {
	withSilentNode(t, func(r rig) {
		time.Sleep(10 * time.Second)
		r.with(func() { r.job = []string{"n1", "n3"} })
		time.Sleep(10 * time.Second)
		r.expect("ULU")
		r.with(func() { r.job = []string{"n1", "n2", "n3"} })
	})
}

func TestSlurmIsAskedOnlyWhileANodeIsInDoubt(t *testing.T) {
	withSilentNode(t, func(r rig) {
		time.Sleep(time.Minute)
		r.with(func() { r.troubles["n2"] = healthy })
		time.Sleep(time.Minute)
		synctest.Wait()
		during := r.queries
		time.Sleep(time.Hour)
		if synctest.Wait(); during < 2 || during > 12 || r.queries != during {
			r.Errorf("%d queries in the outage, and %d after it", during, r.queries-during)
		}
	})
}

func TestTheTimeOfASuspendedJobDoesNotCount(t *testing.T) {
	withSilentNode(t, func(r rig) {
		r.with(func() { r.suspended = true })
		time.Sleep(time.Hour)
		if table := r.expect("U?U"); !table.Suspended {
			r.Error("launchers are not told")
		}
		r.with(func() { r.suspended, r.troubles["n2"] = false, healthy })
		time.Sleep(time.Minute)
		if table := r.expect("UUU"); table.Suspended {
			r.Error("the job still counts as suspended")
		}
	})
}

func TestANodeThatSlurmTakesAwayIsToldToEndItsSteps(t *testing.T) {
	inJob(t, nil, func(r rig) {
		r.expect("UUU")
		r.with(func() { r.job = []string{"n1", "n3"} })
		r.c.noteNodeFailure()
		r.expect("ULU")
		if told := <-r.agent("n2").requests; !told.Dismissed {
			r.Errorf("it was told %+v", told)
		}
	})
}

func TestAnAddedHostJoinsTheOthers(t *testing.T) {
	inJob(t, nil, func(r rig) {
		before := r.expect("UUU")
		after, err := r.c.ask(protocol.TableRequest{Hosts: []slurm.NodeAllocation{{Node: "n4"}}})
		if err != nil || !reflect.DeepEqual(after.Members[:3], before.Members) || after.Members[3].Status != protocol.Up {
			r.Error(after, err)
		}
	})
}
