package node

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"glaunch/pmi"
)

func TestSpawnRequestsOfBothVersions(t *testing.T) {
	want := []pmi.Program{
		{Command: []string{"a", "x=1; y", "two\nlines"}, Ranks: 2, Host: "n1", Dir: "/d"},
		{Command: []string{"b"}, Ranks: 1, Path: "/p"},
	}
	r := newRig(t, Config{}, 0, 0)
	one, two := r.attach(0).join(1), r.attach(1).join(2)
	const preput = "preput_num=1\npreput_key_0=PORT\npreput_val_0=p#1$\n"
	one.write("mcmd=spawn\nnprocs=2\nexecname=a\ntotspawns=2\nspawnssofar=1\narg1=x=1; y\narg2=two\nlines\nargcnt=2\n" + preput +
		"info_num=2\ninfo_key_0=host\ninfo_val_0=n1\ninfo_key_1=wdir\ninfo_val_1=/d\nendcmd\n" +
		"mcmd=spawn\nnprocs=1\nexecname=b\ntotspawns=2\nspawnssofar=2\nargcnt=0\ninfo_num=1\ninfo_key_0=path\ninfo_val_0=/p\nendcmd\n")
	two.say2("spawn;ncmds=2;preputcount=1;ppkey0=PORT;ppval0=p#1$;subcmd=a;maxprocs=2;argc=2;argv0=x=1;; y;argv1=two\nlines;infokeycount=2;" +
		"infokey0=host;infoval0=n1;infokey1=wdir;infoval1=/d;subcmd=b;maxprocs=1;argc=0;infokeycount=1;infokey0=path;infoval0=/p;")
	for range 2 {
		s := <-r.spawns
		if diff := cmp.Diff(want, s.Programs) + cmp.Diff([]pmi.Pair{{Key: "PORT", Value: "p#1$"}}, s.Parent.Pairs); diff != "" {
			t.Errorf("rank %d: %s", s.Parent.Rank, diff)
		}
		s.End()
	}
	one.hear("spawn_result rc=1 msg=the_processes_could_not_be_started")
	two.hear2("spawn-response;rc=1;errmsg=the processes could not be started;")
	r.wantNoFailure()
}

func TestSpawnedJobOfOneRankFindsItsParent(t *testing.T) {
	r := newRig(t, Config{}, 0)
	parent := r.attach(0).join(1)
	parent.write("mcmd=spawn\nnprocs=1\nexecname=a\ntotspawns=1\nspawnssofar=1\npreput_key_0=PORT\npreput_val_0=p\nendcmd\n")
	s := <-r.spawns

	spawned := &rig{t: t, layout: r.layout, job: pmi.NewJob("child", r.layout), failures: r.failures}
	spawned.job.Parent = &s.Parent
	spawned.exchange = s.NewExchange(spawned.job, func(_ int, m *pmi.Message) { spawned.servers[0].Receive(m) }, r.fail)
	spawned.servers = []*Server{spawned.start(0, Config{})}
	child := spawned.attach(0).join(1)
	parent.hear("spawn_result rc=0")
	child.ask("get key=PORT", "get_result rc=0 value=p")
	parent.ask("publish_name service=s port=q", "publish_result rc=0 info=ok")
	child.ask("lookup_name service=s", "lookup_result rc=0 info=ok port=q")
	if got := child.variable("PMI_SPAWNED"); got != "1" {
		t.Errorf("PMI_SPAWNED is %q", got)
	}
	_ = parent.socket.Close()
	<-s.Orphaned
	child.exit(0)
	r.wantFailure("1 without calling MPI_Finalize")
}
