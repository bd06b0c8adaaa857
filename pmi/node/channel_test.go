package node

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"glaunch/pmi"
)

func TestPMI1AcrossNodes(t *testing.T) {
	r := newRig(t, Config{}, 0, 1, 0, 1, 2)
	tasks := r.joinAll(1)
	for round := range 2 {
		for _, k := range tasks {
			k.ask(fmt.Sprintf("put kvsname=K key=k%d value=%d=%d", k.rank, round, k.rank), "put_result rc=0")
			k.say("barrier_in")
		}
		for _, k := range tasks {
			k.hear("barrier_out rc=0")
			next := (k.rank + 1) % len(tasks)
			k.ask(fmt.Sprintf("get kvsname=K key=k%d", next), fmt.Sprintf("get_result rc=0 value=%d=%d", round, next))
		}
	}
	if got := r.fences.Load(); got != 2*3 {
		t.Errorf("two barriers on three nodes took %d messages", got)
	}
	for _, k := range tasks {
		k.ask("finalize", "finalize_ack rc=0")
		k.exit(3)
	}
	r.wantNoFailure()
}

func TestPMI1Questions(t *testing.T) {
	r := newRig(t, Config{Offer: "pmi2"}, 0, 1)
	tasks := r.joinAll(1)
	tasks[0].ask("publish_name service=s port=p#1$", "publish_result rc=0 info=ok")
	for _, c := range [][2]string{
		{"get_maxes", "maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024"},
		{"get_appnum", "appnum rc=0 appnum=1"},
		{"get_my_kvsname", "my_kvsname rc=0 kvsname=" + r.job.Name},
		{"get_universe_size", "universe_size rc=0 size=2"},
		{"get key=PMI_process_mapping", "get_result rc=0 value=(vector,(0,2,1))"},
		{"get key=absent", "get_result rc=1 msg=key_not_found"},
		{"publish_name service=s port=q", "publish_result rc=1 msg=service_already_published"},
		{"lookup_name service=s", "lookup_result rc=0 info=ok port=p#1$"},
		{"unpublish_name service=s", "unpublish_result rc=0 info=ok"},
		{"lookup_name service=s", "lookup_result rc=1 msg=service_not_found"},
	} {
		tasks[1].ask(c[0], c[1])
	}
	tasks[1].ask("finalize", "finalize_ack rc=0")
}

func TestPMI2AcrossNodes(t *testing.T) {
	tasks := newRig(t, Config{}, 0, 1, 0).joinAll(2)
	for _, k := range tasks {
		k.ask2(fmt.Sprintf("kvs-put;key=k%d;value=a;;%d;", k.rank, k.rank), "kvs-put-response;rc=0;")
		k.say2("kvs-fence;")
	}
	for _, k := range tasks {
		k.hear2("kvs-fence-response;rc=0;")
		k.ask2("kvs-get;jobid=;key=k1;thrid=7;", "kvs-get-response;thrid=7;found=TRUE;value=a;;1;rc=0;") //nolint:misspell // the protocol's word
		k.say2(fmt.Sprintf("ring;ring-count=1;ring-left=l%d;ring-right=r%d;", k.rank, k.rank))
	}
	for _, k := range tasks {
		k.hear2(fmt.Sprintf("ring-response;ring-count=%d;ring-left=r%d;ring-right=l%d;rc=0;", k.rank, (k.rank+2)%3, (k.rank+1)%3))
	}
	tasks[2].say2("info-getnodeattr;key=a;wait=TRUE;")
	tasks[2].ask2("info-getjobattr;key=universeSize;", "info-getjobattr-response;found=TRUE;value=3;rc=0;")
	tasks[0].ask2("info-putnodeattr;key=a;value=b;", "info-putnodeattr-response;rc=0;")
	tasks[2].hear2("info-getnodeattr-response;found=TRUE;value=b;rc=0;")
	tasks[1].ask2("info-getnodeattr;key=a;wait=FALSE;", "info-getnodeattr-response;found=FALSE;rc=0;")
	tasks[0].ask2("name-publish;name=s;port=p;", "name-publish-response;rc=0;")
	tasks[1].ask2("name-lookup;name=s;", "name-lookup-response;found=TRUE;value=p;port=p;rc=0;")
	tasks[1].ask2("finalize;", "finalize-response;rc=0;")
	tasks[1].ask("init pmi_version=1", "response_to_init rc=0 pmi_version=1 pmi_subversion=1")
}

func TestLastWordsAreServedAtExit(t *testing.T) {
	const one, two = "cmd=init pmi_version=1\n", "cmd=init pmi_version=2\n"
	for words, want := range map[string]string{
		one + "cmd=finalize\n":                   "",
		one:                                      "9 rank 0 on n0 ended with status 9 without calling MPI_Finalize",
		one + "cmd=abort exitcode=42\n":          "42 called MPI_Abort with code 42",
		one + "cmd=abort exitcode=256\n":         "1 code 256",
		two + "18    cmd=abort;msg=\x1b[H;":      `1 code 1: "\x1b[H"`,
		"hello\n":                                `1 does not start with cmd=: "hello"`,
		"cmd=init":                               "1 a line without an end",
		"cmd=get key=a\n":                        "1 before cmd=init",
		"cmd=init pmi_version=3\n":               `1 PMI version "3"`,
		one + "cmd=dance\n":                      `1 unknown command "dance"`,
		one + "cmd=barrier_in\ncmd=barrier_in\n": "1 a second barrier",
		strings.Repeat("x", 5000):                "1 more than 2048 bytes",
		two + "999999":                           "1 a message of 999999 bytes",
		two + "-1    ":                           "1 in place of a message's length",
		two + "9     cmd=ab":                     "1 ends after 6 of 9 bytes",
		two + "6     cmd=ab":                     "1 in place of key=value;",

		one + "cmd=put key=k value=" + strings.Repeat("v", 1025) + "\n": "1 a value of 1025 bytes",
		one + "cmd=put value=v key=" + strings.Repeat("k", 65) + "\n":   "1 a key of 65 bytes",
	} {
		r := newRig(t, Config{AsSrun: true}, 0, 0)
		k := r.attach(0)
		k.write(words)
		k.exit(9)
		if want == "" {
			r.wantNoFailure()
		} else {
			r.wantFailure(want)
		}
	}
}

func TestExitOfARankThatNeverReadsItsReplies(t *testing.T) {
	r := newRig(t, Config{AsSrun: true}, 0, 0)
	k := r.joinAll(1)[0]
	k.write(strings.Repeat("cmd=get_maxes\n", 5000) + "cmd=abort exitcode=6\n")
	k.exit(0)
	r.wantFailure("6 MPI_Abort")
}

func TestBarrierThatAFinalizedRankWillNeverReach(t *testing.T) {
	r := newRig(t, Config{}, 0, 0)
	tasks := r.joinAll(1)
	tasks[1].ask("finalize", "finalize_ack rc=0")
	tasks[1].exit(0)
	r.wantNoFailure()
	tasks[0].say("barrier_in")
	r.wantFailure("1 rank 1 has exited, but others wait")
}

func TestReturnWithoutFinalizeEndsOnlyThoseWhoWaitForIt(t *testing.T) {
	r := newRig(t, Config{}, 0, 0)
	tasks := r.joinAll(1)
	tasks[1].exit(0)
	r.wantNoFailure()
	tasks[0].say("barrier_in")
	r.wantFailure("1 rank 1 has exited, but others wait")
}

func TestSilentTasksCostNoGoroutineOrFile(t *testing.T) {
	before := runtime.NumGoroutine()
	r := newRig(t, Config{}, make([]int32, 200)...)
	for rank := range 200 {
		r.attach(rank).exit(rank % 2)
	}
	r.wantNoFailure()
	if _, err := os.Stat(r.servers[0].config.ScratchDir); err == nil || runtime.NumGoroutine() > before+1 || r.servers[0].world != nil {
		t.Errorf("scratch folder: %v; goroutines: %d, then %d", err, before, runtime.NumGoroutine())
	}
}

func TestEveryOfferSetsOrRemovesAnOuterStepsVariables(t *testing.T) {
	outer := newRig(t, Config{}, 0).attach(0).env
	for offer, want := range map[string][]string{
		"":        {"PMI_FD", "PMI_ID=1", "PMI_RANK=1", "PMI_SIZE=2", "PMIX_RANK=1", "PMIX_HOSTNAME=n1", "MPIR_CVAR_PMI_VERSION=1"},
		"none":    {"PMI_FD", "PMI_PORT", "PMIX_RANK", "PMIX_NAMESPACE"},
		"pmi2":    {"PMI_ID=1", "PMIX_NAMESPACE"},
		"pmix_v4": {"PMI_FD", "PMI_SIZE", "PMIX_RANK=1", pmiTripwire},
	} {
		k := newRig(t, Config{Offer: offer}, 0, 1).attach(1)
		for _, variable := range want {
			if !slices.Contains(k.env, variable) {
				t.Errorf("--mpi=%s: no %s in %q", offer, variable, k.env)
			}
		}
		for _, variable := range outer {
			name, _, _ := strings.Cut(variable, "=")
			covers := func(v string) bool { return v == name || strings.HasPrefix(v, name+"=") }
			if strings.HasPrefix(name, "PMI") && !strings.Contains(name, "_MCA_") && !slices.ContainsFunc(k.env, covers) {
				t.Errorf("--mpi=%s lets an outer %s through", offer, name)
			}
		}
	}
	if _, err := Start(Config{Offer: "cray"}); err == nil {
		t.Error("an unknown offer was taken")
	}
}

// BenchmarkSilentTask is all that the offer adds to a one-task step that is not MPI.
func BenchmarkSilentTask(b *testing.B) {
	config := Config{Job: pmi.Job{Name: "bench", Size: 1}}
	for b.Loop() {
		server, _ := Start(config)
		_, _, _ = server.Attach(0)
		server.Exited(0, 0)
		server.Close()
	}
}
