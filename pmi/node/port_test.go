package node

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// slurmsPut is how Slurm 22.05's PMI-1 library opens.
const slurmsPut = "\x00\x00\x01\x03\x26\x00\x00\x00\x1c\x21"

func TestStrangersAndProbesAreDroppedAndFailNothing(t *testing.T) {
	r := newRig(t, Config{InSlurmJob: true}, 0, 0)
	k := r.attach(0)
	for _, words := range []string{
		"GET / HTTP/1.1\r\n", "connect\n", "cmd=dance\n", "\xff\xfd\x03\xff\xfb\x18\xff\xfb\x1f", "\x00\x00\x00\x08\x04\xd2\x16\x2f",
		"\x00\x00\x00\x54\x00\x00\x00\x03user", "cmd=initack pmiid=2\n", "cmd=initack pmiid=-1\n", "cmd=initack\n",
	} {
		probe := k.call("PMI_PORT")
		probe.write(words)
		probe.wantHangUp()
	}
	for _, opening := range []string{"cmd=initack pmiid=0\n", "cmd=nonsense\n", "\xff", "\x00"} {
		stranger := k.callAs(os.Geteuid()+1, "PMI_PORT")
		stranger.write(opening)
		stranger.wantHangUp()
	}
	r.wantNoFailure()
}

func TestBadWordsAfterAGreeting(t *testing.T) {
	for words, want := range map[string]string{
		"cmd=initack pmiid=0\ncmd=init pmi_version=1\nhello\n": "1 rank 0 sent a bad PMI message",
		"cmd=initack pmiid=0\ncmd=abort exitcode=42\n":         "42 MPI_Abort",
		slurmsPut: "1 Slurm's PMI-1 library",
	} {
		r := newRig(t, Config{InSlurmJob: true}, 0, 1)
		r.attach(0).call("PMI_PORT").write(words)
		r.wantFailure(want)
	}
}

func TestSlurmsLibraryIsRefusedWithNoOfferToo(t *testing.T) {
	r := newRig(t, Config{Offer: "none", InSlurmJob: true}, 0)
	r.attach(0).call("SLURM_SRUN_COMM_PORT").write(slurmsPut)
	r.wantFailure("1 I_MPI_PMI_LIBRARY")
}

func TestLastWordsOnThePortAreServedAtExit(t *testing.T) {
	r := newRig(t, Config{}, 0, 0)
	k := r.joinAll(2)[0]
	k.say2("abort;msg=bye;")
	k.exit(1)
	r.wantFailure(`1 code 1: "bye"`)
}

func TestProgramsInTurn(t *testing.T) {
	r := newRig(t, Config{}, 0, 1)
	tasks := []*task{r.attach(0), r.attach(1)}
	for range 3 {
		programs := []*task{tasks[0].join(1), tasks[1].join(1)}
		programs[0].say("barrier_in")
		programs[1].ask("barrier_in", "barrier_out rc=0")
		programs[0].hear("barrier_out rc=0")
		for _, program := range programs {
			program.ask("finalize", "finalize_ack rc=0")
		}
	}
	tasks[0].exit(0)
	tasks[1].exit(0)
	r.wantNoFailure()
}

func TestProgramAfterOneThatCrashed(t *testing.T) {
	r := newRig(t, Config{}, 0, 0)
	k := r.attach(0)
	_ = k.join(1).socket.Close()
	k.call("PMI_PORT").say("initack pmiid=0")
	r.wantFailure("1 rank 0 started an MPI program after one that ended without calling MPI_Finalize")
}

func TestToolStartedByARankIsAJobOfItsOwn(t *testing.T) {
	r := newRig(t, Config{}, 0, 0)
	tasks := r.joinAll(1)
	tool := tasks[1].greet(0, 1)
	tool.ask("init pmi_version=1", "response_to_init rc=0 pmi_version=1 pmi_subversion=1")
	tool.ask("barrier_in", "barrier_out rc=0")
	tool.ask("finalize", "finalize_ack rc=0")
	tasks[1].exit(3)
	r.wantFailure("3 rank 1 on n0 ended with status 3 without calling MPI_Finalize")
}

func TestRankThatCallsAgainKeepsItsPlace(t *testing.T) {
	r := newRig(t, Config{}, 0, 0)
	r.pid.Store(int32(os.Getpid()))
	tasks := r.joinAll(1)
	again := tasks[1].greet(1, 2)
	again.ask("init pmi_version=1", "response_to_init rc=0 pmi_version=1 pmi_subversion=1")
	again.ask("finalize", "finalize_ack rc=0")
	again.exit(3)
	r.wantNoFailure()
}

func TestProgramsOfOneTaskShareNothingAndEndNothing(t *testing.T) {
	r := newRig(t, Config{}, 0)
	k := r.attach(0)
	first, second := k.join(1), k.join(1)
	first.ask("put key=k value=v", "put_result rc=0")
	first.ask("barrier_in", "barrier_out rc=0")
	second.ask("get key=k", "get_result rc=1 msg=key_not_found")
	second.say("abort exitcode=3")
	second.wantHangUp()
	first.ask("get key=k", "get_result rc=0 value=v")
	k.exit(0)
	r.wantNoFailure()
}

func TestTerminalsRankWaitsToSeeWhatTheOthersDo(t *testing.T) {
	for name, c := range map[string]struct {
		other func(*task)
		size  int
	}{
		"a shell":        {func(k *task) { k.exit(0) }, 1},
		"an MPI program": {func(k *task) { k.join(1) }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Config{Terminal: true}, 0, 1)
			shell := r.attach(0)
			program := shell.call("PMI_PORT")
			program.say("initack pmiid=0")
			c.other(r.attach(1))
			program.hearPlace(0, c.size)
			r.wantNoFailure()
			if program.say("abort exitcode=5"); c.size > 1 {
				r.wantFailure("5 MPI_Abort")
				return
			}
			program.wantHangUp()
			shell.greet(0, 1)
			shell.exit(0)
			r.wantNoFailure()
		})
	}
}

func TestNoVariableNamesADescriptorThatAFileMayGet(t *testing.T) {
	byPort := newRig(t, Config{}, 0, 0).servers[0]
	env, fd, _ := byPort.Attach(0)
	if fd != -1 || strings.Contains(strings.Join(env, " "), "PMI_FD=") {
		t.Errorf("descriptor %d, with %q", fd, env)
	}
	r := newRig(t, Config{Offer: "pmi2", AsSrun: true}, 0, 0)
	k := r.joinAll(2)[0]
	if number := r.servers[0].Descriptor(); number < 1000 || k.variable("PMI_FD") != strconv.Itoa(number) || k.variable("PMI_PORT") != "" {
		t.Errorf("descriptor %d, with %q", number, k.env)
	}
}

func TestPMI2HasAJobIDOfTwoNumbersAndTheFullMapping(t *testing.T) {
	k := newRig(t, Config{}, 0, 1, 0, 1).joinAll(2)[0]
	id := k.variable("PMI_JOBID")
	if !regexp.MustCompile(`^[1-9]\d*\.[1-9]\d*$`).MatchString(id) {
		t.Errorf("the job id is %q", id)
	}
	k.ask2("job-getid;", "job-getid-response;jobid="+id+";rc=0;")
	k.ask2("info-getjobattr;key=PMI_process_mapping;", "info-getjobattr-response;found=TRUE;value=(vector,(0,2,1),(0,2,1));rc=0;")
}
