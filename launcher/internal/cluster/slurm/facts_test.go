package slurm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"glaunch/launcher/internal/sys/process"
)

func jobText(name, comment string) string {
	return "JobId=1 JobName=" + name + `
   UserId=u(1) GroupId=g(1) MCS_label=N/A
   JobState=RUNNING Reason=None Dependency=(null)
   Requeue=1 Restarts=0 BatchFlag=1 Reboot=0 ExitCode=0:0
   Partition=all AllocNode:Sid=login:0
   BatchHost=n1
   NumNodes=2 NumCPUs=2 NumTasks=2 CPUs/Task=1 ReqB:S:C:T=0:0:*:*
     Nodes=n[1-2] CPU_IDs=1 Mem=200 GRES=gpu:2(IDX:0-1),fpga:1(IDX:0),lic(CNT:0)
   MinCPUsNode=1 MinMemoryCPU=100M MinTmpDiskNode=0
   Command=job.sh ` + comment + `
   Comment=` + comment + `
   StdOut=/out
   TresPerNode=gres/gpu:1,gres/fpga:1,gres/lic:1

`
}

func TestAJobsTextsAreNeverItsFields(t *testing.T) {
	plain, err := parseJob(jobText("x", "y"), "1")
	if err != nil {
		t.Fatal(err)
	}
	node := plain[0].nodes[0].Apply(hardware(1, 2, 1, 2))
	expect(t, fmt.Sprint(node.GRES, node.ImpliedGPUs), "[{fpga 1}] 1")
	lines := rapid.SliceOf(rapid.SampledFrom([]string{
		"", "x", "JobId=1", "JobId=2 JobName=z", "JobState=FAILED", "   JobState=FAILED", "Nodes=n1", "     Nodes=n9 CPU_IDs=0-7 Mem=1 GRES=",
		"   TresPerNode=gres/gpu:2", "   GresEnforceBind=Yes", "   MinCPUsNode=1", "HetJobId=1 ThreadSpec=1",
	}))
	rapid.Check(t, func(r *rapid.T) {
		got, err := parseJob(jobText(strings.Join(lines.Draw(r, "name"), "\n"), strings.Join(lines.Draw(r, "comment"), "\n")), "1")
		if err != nil || !reflect.DeepEqual(factsOf(got, "1"), factsOf(plain, "1")) {
			r.Fatalf("got %+v, %v", got, err)
		}
	})
	for _, text := range []string{jobText(jobText("x", "y"), ""), jobText("x", "\n\n"+jobText("x", "y"))} {
		if got, err := parseJob(text, "1"); !errors.As(err, new(*NeedsSrunError)) {
			t.Errorf("a whole record among the texts gave %+v, %v", got, err)
		}
	}
}

// fakeSite is a scontrol that prints a file for each kind of query, after it has run the script of that kind.
type fakeSite struct {
	*testing.T
	folder string
}

func newFakeSite(t *testing.T, settings string) fakeSite {
	site := fakeSite{t, t.TempDir()}
	t.Setenv("PATH", site.folder+":/usr/bin:/bin")
	site.write("scontrol", `#!/bin/sh
cd "${0%/*}" && [ "$1" = --all ] || exit 2
until [ "$1" = show ]; do shift; done
. "./$2.sh"
cat "$2"`)
	site.write("slurm.conf", "Include more.conf\n")
	site.write("more.conf", "MessageTimeout=1\n")
	for kind, text := range map[string]string{
		"job":       jobText("x", "y"),
		"config":    "SLURM_VERSION = 26.05.3\nTaskPlugin = task/affinity\nTopologyPlugin = topology/tree\n" + settings + "\n\nSlurmctld(primary) at login is UP\n",
		"node":      "NodeName=n1 " + shape(2, 1, 2, 1) + "Reason=x CpuBind=none\nNodeName=n2 " + shape(2, 1, 2, 1) + "Gres=gpu:2\n",
		"partition": "PartitionName=all\n   CpuBind=cores\n\n",
		"topology":  "SwitchName=b Level=0 Nodes=n2\nSwitchName=a Level=0 Nodes=n1\nSwitchName=top Level=1 Nodes=n[1-2]\n",
	} {
		site.write(kind, text)
		site.write(kind+".sh", "")
	}
	return site
}

func (s fakeSite) write(name, text string) {
	if err := os.WriteFile(filepath.Join(s.folder, name), []byte(text), 0o700); err != nil {
		s.Fatal(err)
	}
}

func (s fakeSite) client(supervisor *process.Supervisor) Client {
	return Client{envOf("PATH="+s.folder, "SLURM_JOB_ID=1", "SLURM_JOB_NODELIST=n[1-2]", "SLURM_JOB_PARTITION=all", "SLURM_CONF="+s.folder+"/slurm.conf"), supervisor}
}

func TestOnlyWholeAnswersBecomeFacts(t *testing.T) {
	site := newFakeSite(t, "")
	client := site.client(supervisor())
	expect(t, client.patience(), (2 * time.Second).String())
	site.write("more.conf", "")
	told, _ := client.Env.nodes()
	want, err := client.ask("1", told)
	if err != nil || !want.Site.Placement.BySwitch || want.Nodes[0].Switch != 2 || want.Site.Placement.Binding != binding("cores") {
		t.Fatalf("%+v, %v", want, err)
	}
	for _, kind := range []string{"job", "config", "node", "partition", "topology"} {
		for _, fault := range []string{"exit 1", "exit 0", `head -n 1 "$2"; exit 0`, `head -c 24 "$2"; exit 0`, `cat "$2"; exit 1`} {
			site.write(kind+".sh", fault)
			if got, err := client.ask("1", told); err == nil {
				t.Errorf("with %q for the %s, got %+v", fault, kind, got)
			}
		}
		site.write(kind+".sh", "")
	}
	site.write("node.sh", ": >node.sh; exit 1")
	if got, err := Ask(client.Env, client.Supervisor, "1"); err != nil || !reflect.DeepEqual(got.Nodes, want.Nodes) {
		t.Errorf("after one failure: %+v, %v", got, err)
	}
}

func TestSitesAtWhichOnlySrunCanRunAStep(t *testing.T) {
	for want, c := range map[string]struct{ settings, file, text string }{
		"PrivateData=nodes":         {"PrivateData = jobs,nodes", "node.sh", "exit 1"},
		"under Slurm 21.08.8":       {"SLURM_VERSION = 21.08.8", "node.sh", ""},
		"neither a tree nor blocks": {"", "topology", "RingName=r Nodes=n[1-2]\n"},
		"cuts the list":             {"TaskPlugin = task/none", "job", strings.Replace(jobText("x", "y"), "CPU_IDs=1", "CPU_IDs="+strings.Repeat("1,", 63)+"2", 1)},
	} {
		site := newFakeSite(t, c.settings)
		site.write("more.conf", "")
		site.write(c.file, c.text)
		client := site.client(supervisor())
		_, err := Ask(client.Env, client.Supervisor, "1")
		if !errors.As(err, new(*NeedsSrunError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

var supervisor = sync.OnceValue(process.NewSupervisor)

func TestTheJobsEndIsAskedForOnlyOnceItIsStale(t *testing.T) {
	for now, want := range map[int64]bool{1000: false, 1029: false, 1030: true, 1060: true} {
		expect(t, End{At: 1030, Asked: 1000, Limited: true}.IsStale(time.Unix(now, 0)), fmt.Sprint(want))
		expect(t, End{At: 990, Asked: 1000, Limited: true}.IsStale(time.Unix(now, 0)), fmt.Sprint(now == 1060))
		expect(t, End{At: 1030, Asked: 1000}.IsStale(time.Unix(now, 0)), "false")
	}
}
