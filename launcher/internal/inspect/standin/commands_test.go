package standin

// This file runs the commands inside job 7, against a fake ledger and scripts that play Slurm's commands.

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/inspect/diagnosis"
	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

// fakeSlurm prints the asked fields of a table beside it, whose rows are lines of field=value.
const fakeSlurm = `#!/bin/bash
name=${0##*/} folder=${0%/*} table=jobs header=yes end='|' fields=()
for word; do
  case $word in
    --version) echo slurm 26.05.3; exit ;;
    --steps) table=steps ;;
    --noheader) header= ;;
    --Format=*) end=$SEPARATOR list=${word#*=} list=${list//:$end/}; IFS=, read -ra fields <<<"${list,,}" ;;
    --format=*) IFS=, read -ra fields <<<"${word#*=}" ;;
    --delimiter=*) end=${word#*=} ;;
  esac
done
case $name in
  scontrol) while IFS= read -r line; do echo "$line"; done <"$folder/shown"; exit ;;
  scancel) echo "real scancel $*"; exit ;;
  sstat) [[ -z $header ]] || (IFS='|'; echo "${fields[*]}"); exit ;;
  sacct) table=accounts; [[ -e $folder/accounts ]] || { echo 'accounting storage is disabled' >&2; exit 1; } ;;
esac
[[ -z $header ]] || { for field in "${fields[@]}"; do printf '%s' "${field^^}$end"; done; echo; }
while read -ra pairs; do
  declare -A row=()
  for pair in "${pairs[@]}"; do row[${pair%%=*}]=${pair#*=}; done
  for field in "${fields[@]}"; do printf '%s' "${row[$field]}$end"; done
  echo
done <"$folder/$table"
`

var supervisor = sync.OnceValue(process.NewSupervisor)

type fakeLedger struct {
	steps   []ledger.Step
	records []history.Record
	signals []string
}

func (l *fakeLedger) Steps() ([]ledger.Step, error) { return append([]ledger.Step{}, l.steps...), nil }

func (l *fakeLedger) History() (history.Files, error) {
	return history.Spool(func(to *os.File) error { return history.Append(fmt.Sprint("/proc/self/fd/", to.Fd()), l.records...) })
}

func (l *fakeLedger) Signal(id int, signal protocol.Signal) error {
	l.signals = append(l.signals, fmt.Sprintf("%d:%d", id, signal.Number))
	return nil
}

type site struct {
	*testing.T
	folder string
	env    map[string]string
	books  fakeLedger
	broken error
	now    time.Time
}

// newSite has a job with a failed step 0, a running step 1 and a waiting step 2.
func newSite(t *testing.T) *site {
	s := &site{T: t, folder: t.TempDir(), now: time.Date(2026, 3, 4, 12, 0, 0, 0, time.Local)}
	s.env = map[string]string{"PATH": s.folder, "SLURM_JOB_ID": "7", "XDG_STATE_HOME": s.folder, "SLURM_CLUSTER_NAME": "lab"}
	for _, name := range []string{"squeue", "scancel", "sacct", "sstat", "scontrol", "swait"} {
		s.write(name, strings.Replace(fakeSlurm, "$SEPARATOR", "'"+slurm.Separator+"'", 1))
	}
	started := s.now.Add(-time.Minute)
	s.write("jobs", fmt.Sprintf("jobid=7 jobarrayid=7 name=job state=RUNNING userid=%s nodelist=n[1-2] numcpus=8 starttime=%d exit_code=0", ownUID(), started.Unix()))
	s.slurmRuns("0 glaunch", "batch batch")
	holdings := []engine.Holding{{Node: "n2", CPUs: idset.Of(0, 1)}}
	s.books.steps = []ledger.Step{
		{ID: 1, State: ledger.Running, Command: []string{"/bin/model"}, Tasks: 2, Holdings: holdings, Started: started},
		{ID: 2, State: ledger.Waiting, Name: "next", Holdings: holdings},
	}
	s.books.records = []history.Record{{Job: "job 7", Name: "mesh", Nodes: "n1", Tasks: 1, CPUs: 1, Started: started, RunSeconds: 5, Status: 3}}
	return s
}

func (s *site) write(name string, lines ...string) {
	if err := os.WriteFile(filepath.Join(s.folder, name), []byte(strings.Join(lines, "\n")+"\n"), 0o700); err != nil {
		s.Fatal(err)
	}
}

// slurmRuns takes each step's id and name.
func (s *site) slurmRuns(steps ...string) {
	var shown []string
	for index, step := range steps {
		id, name, _ := strings.Cut(step, " ")
		shown = append(shown, fmt.Sprintf("StepId=7.%s UserId=%s StartTime=1 TimeLimit=UNLIMITED NodeList=n[1-2] Tasks=2 Name=%s Network=(null)", id, ownUID(), name))
		steps[index] = fmt.Sprintf("jobid=7 stepid=7.%s stepname=%s userid=%s nodes=n[1-2] partition=all starttime=%d", id, name, ownUID(), s.now.Unix())
	}
	s.write("steps", steps...)
	s.write("shown", shown...)
}

// expect compares all that a command line prints. A failure adds its status.
func (s *site) expect(line string, want ...string) {
	s.Helper()
	var out strings.Builder
	words := strings.Fields(line)
	c := &call{name: words[0], args: words[1:], now: s.now, stdout: bufio.NewWriter(&out), stderr: &out}
	c.Env, c.Supervisor = func(name string) (string, bool) { return s.env[name], s.env[name] != "" }, supervisor()
	c.open = func() (ledger.Inspector, diagnosis.Prober, error) {
		return &s.books, func(string, probe.Request) (probe.Reply, error) { return probe.Reply{}, nil }, s.broken
	}
	if err := errors.Join(c.run(), c.stdout.Flush()); err != nil {
		fmt.Fprintln(&out, err)
	}
	if c.status != 0 {
		fmt.Fprintln(&out, "status", c.status)
	}
	if got := strings.TrimSuffix(out.String(), "\n"); got != strings.Join(want, "\n") {
		s.Errorf("%s gave\n%s\nwant\n%s", line, got, strings.Join(want, "\n"))
	}
}

func (s *site) expectSignals(want string) {
	s.Helper()
	if got := strings.Join(s.books.signals, " "); got != want {
		s.Errorf("the ledger got signals %q, want %q", got, want)
	}
}

func TestSqueueListsRunningStepsInPlaceOfTheAgents(t *testing.T) {
	s := newSite(t)
	s.expect("squeue -s -o %i,%j,%N,%M,%P", "STEPID,STEPNAME,NODES,TIMEUSED,PARTITION", "7.1,model,n2,1:00,all", "7.batch,batch,n[1-2],,all")
	s.expect("squeue -h -o %i -s 7.1", "7.1")
	s.expect("squeue -s -h -o %i -w n1", "7.batch")
	s.expect("squeue -s -h -o %i -S -i", "7.batch", "7.1")
	s.expect("squeue", errNotOurs.Error())
}

func TestScancelSignalsOnlyTheNamedStep(t *testing.T) {
	s := newSite(t)
	s.expect("scancel 7.1")
	s.expect("scancel -v -s USR1 7.1,7.batch", "scancel: Signal 10 to step 7.1", "real scancel --verbose --signal=USR1 7.batch")
	s.expect("scancel 7.0", "scancel: error: Kill job error on job step id 7: Invalid job id specified", "status 225")
	s.expect("scancel 7", errNotOurs.Error())
	s.expectSignals("1:9 1:10")
}

func TestScancelDoesNothingWhenTheLedgerIsOutOfReach(t *testing.T) {
	s := newSite(t)
	s.broken = errors.New("no link")
	s.expect("scancel 7.0", "nothing was cancelled, since glaunch's steps in job 7 are out of reach: no link")
}

func TestScancelRefusesAnIDThatTwoStepsHave(t *testing.T) {
	s := newSite(t)
	s.slurmRuns("0 glaunch", "1 other")
	s.expect("scancel 7.1", `scancel: error: 7.1 is ambiguous, so no step got the signal: it means both glaunch's step "model" (glaunchctl --job 7 cancel 1)`+
		` and the real srun's step "other" (`+s.folder+"/scancel 7.1)", "status 1")
	s.expectSignals("")
}

func TestSacctWithAndWithoutAccounts(t *testing.T) {
	s := newSite(t)
	for range 2 {
		s.expect("sacct -nP -j 7 -o jobid,jobname,state", "7|job|RUNNING", "7.batch|batch|RUNNING", "7.0|mesh|FAILED", "7.1|model|RUNNING")
		s.expect("sacct -nP -j 7.0 -o exitcode,elapsed,ncpus", "3:0|00:00:05|1")
		s.write("accounts", "jobid=7 jobidraw=7 jobname=job state=RUNNING end=Unknown", "jobid=7.batch jobname=batch state=RUNNING", "jobid=7.0 jobname=glaunch")
	}
}

func TestSstatTakesAJobForItsLowestStep(t *testing.T) {
	s := newSite(t)
	s.expect("sstat -nP -o jobid,ntasks,nodelist -j 7", "7.1|2|n2")
	s.expect("sstat -nP -o jobid -j 7.0", "sstat: error: StepId=7.0 not found running.")
}

// hideSteps plays stepmgr, under which only scontrol shows a job's numbered steps.
func (s *site) hideSteps() { s.write("steps", "jobid=7 stepid=7.extern stepname=extern") }

func TestScancelNeverReachesTheAgents(t *testing.T) {
	s := newSite(t)
	const advice = " is a step of glaunch's; name it as JOB.STEP, with no options but those in glaunch-stand-ins(1)"
	for range 2 {
		s.expect("scancel 7.1")
		s.expect("scancel --wckey=x 7.0", `nothing was cancelled, since "7.0"`+advice)
		s.expect("scancel 7_[1-2].0", `nothing was cancelled, since "7_[1-2].0"`+advice)
		s.expect("scancel -i 7 7.batch", errNotOurs.Error())
		s.hideSteps()
	}
	s.expectSignals("1:9 1:9")
}

func TestScontrolShowsRunningSteps(t *testing.T) {
	s := newSite(t)
	s.hideSteps()
	model := "StepId=7.1 UserId=" + ownUID() + " StartTime=2026-03-04T11:59:00 TimeLimit=UNLIMITED NodeList=n2 Tasks=2 Name=model Network=(null)"
	s.expect("scontrol -o show step 7", "StepId=7.batch UserId="+ownUID()+" StartTime=1 TimeLimit=UNLIMITED NodeList=n[1-2] Tasks=2 Name=batch Network=(null)", model)
	s.expect("scontrol show steps 7.1", model)
	s.expect("scontrol show step 7.0", "Job step 7.0 not found", "status 1")
	s.expect("scontrol show job 7", errNotOurs.Error())
}

func TestSwaitWaitsForAllStepsButTheAgents(t *testing.T) {
	s := newSite(t)
	s.now = time.Now().Add(-time.Second) // so the time is up at the first answer
	s.expect("swait --timeout=1", "swait: error: timed out after 1 seconds", "status 1")
	s.books.steps = nil
	s.expect("swait --timeout=1")
	s.slurmRuns("0 glaunch", "1 async")
	s.hideSteps()
	s.expect("swait --timeout=1 7", "swait: error: timed out after 1 seconds", "status 1")
	s.expect("swait 7.1", errNotOurs.Error())
}

func TestSacctHasTheFieldsOfUse(t *testing.T) {
	s := newSite(t)
	r := &s.books.records[0]
	r.Tasks, r.CPUSeconds, r.SystemSeconds, r.PeakMemoryKB, r.SummedPeakKB, r.LargestRank, r.LargestNode = 2, 10, new(1.5), 3072, 4096, new(1), "n2"
	r.MostCPU, r.LeastCPU, r.LeastMemory = &history.Extreme{Value: 7, Node: "n1"}, &history.Extreme{Value: 3, Rank: 1, Node: "n2"}, &history.Extreme{Value: 1024, Node: "n1"}
	s.expect("sacct -nP -j 7.0 -o usercpu,systemcpu,mincpu,maxrss,tresusageintot,tresusageinave",
		"00:08.500|00:01.500|00:00:03|3M|cpu=00:00:10,mem=4M|cpu=00:00:05,mem=2M")
	s.expect("sacct -nP -j 7.0 --noconvert -o tresusageinmax,tresusageinmaxnode,tresusageinmintask", "cpu=00:00:07,mem=3145728|cpu=n1,mem=n2|cpu=1,mem=0")
	r.PeakMemoryKB, r.SummedPeakKB, r.LargestRank, r.LeastMemory = 0, 0, nil, nil
	s.expect("sacct -nP -j 7.0 -o maxrss,averss,tresusageinmax", "||cpu=00:00:07")
}

// keep leaves a run of job 5 that ended with its step running.
func (s *site) keep(cluster string, submitted time.Time, name string) {
	keeper := history.Keeper{Folder: history.Folder(s.folder + "/glaunch"), Run: history.Run{Cluster: cluster, Job: "5", Submitted: submitted.Unix()}}
	if err := keeper.Flush([]history.Current{{Record: history.Record{Name: name, Started: submitted, Running: true}}}); err != nil {
		s.Fatal(err)
	}
}

func TestSacctKeepsTheRunsOfAnEndedJobApart(t *testing.T) {
	s := newSite(t)
	s.keep("lab", s.now.Add(-2*time.Hour), "first")
	s.keep("lab", s.now.Add(-time.Hour), "second")
	s.keep("far", s.now.Add(-time.Hour), "abroad")
	s.expect("sacct -nP -j 5 -o jobid,jobname,state,exitcode", "5.0|second|CANCELLED|0:9")
	s.expect("sacct -nP -j 5 -o jobname -D", "first", "second")
	s.expect("sacct -nP -j 5 -o jobname,cluster -M far", "abroad|far")

	s.write("accounts",
		"jobid=5 jobidraw=5 state=REQUEUED cluster=lab submit=2026-03-04T10:00:00 end=2026-03-04T10:01:00", "jobid=5.0 jobname=glaunch",
		"jobid=5 jobidraw=5 state=TIMEOUT cluster=far submit=2026-03-04T11:00:00 end=2026-03-04T11:02:00", "jobid=5.0 jobname=glaunch",
		"jobid=5 jobidraw=5 state=COMPLETED cluster=lab submit=2026-03-04T11:30:00 end=2026-03-04T11:40:00", "jobid=5.0 jobname=plain")
	s.expect("sacct -nP -j 5.0 -DL -o jobname,elapsed", "first|00:01:00", "abroad|00:02:00", "plain|")
}
