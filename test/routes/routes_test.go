// Package routes runs each behaviour of a step over every route that a step can take.
//
//	go test ./test/routes -run 'TestRoutes/(machine|agents)/signal'
package routes

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"glaunch/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A route's script runs "$SCRIPTS/run" $CHOSEN in its setting. scripts/step has the route's command line.
type route struct {
	name, script string
	slurm        *harness.Release // of its lab, if it has one
	needs        []string
}

func routes() []route {
	const (
		run    = `"$SCRIPTS/run" $CHOSEN`
		inAJob = `sbatch -Q -N2 --exclusive -o job.out --wrap '` + run + `; touch done'
			until [ -e done ] || queue_is_empty; do sleep 0.3; done; cat job.out`
		overSSH = `source "$LAB/sshd.bash"; echo 'n[1-2]' >hosts; GLAUNCH_HOSTFILE=$PWD/hosts ` + run
	)
	return []route{
		{name: "machine", script: run},
		{name: "rehearsal", script: "GLAUNCH_CLUSTER=nodes=2,cores=2 " + run},
		{name: "agents", script: inAJob, slurm: &harness.Slurm22},
		{name: "ssh", script: overSSH, slurm: &harness.Slurm22, needs: []string{"/usr/sbin/sshd", "ssh", "ssh-keygen"}},
		{name: "srun", script: inAJob, slurm: &harness.Slurm26}, // the release whose srun glaunch follows
		{name: "booked-item", script: inAJob, slurm: &harness.Slurm22},
		{name: "leased-item", script: inAJob, slurm: &harness.Slurm22},
	}
}

func TestRoutes(t *testing.T) {
	if runtime.NumCPU() < 2 {
		t.Skip("needs two CPUs")
	}
	for _, r := range routes() {
		t.Run(r.name, func(t *testing.T) {
			harness.Need(t, append(r.needs, "jq", "ps")...)
			if r.slurm != nil {
				r.slurm.Need(t)
			}
			t.Parallel()
			r.test(t)
		})
	}
}

// test makes each behaviour a subtest, and runs those that -run chose in one setting.
func (r route) test(t *testing.T) {
	folder := filepath.Join(harness.Bin(t), "behaviours-"+r.name) // which all of a lab's nodes see
	err := os.CopyFS(folder+"/scripts", os.DirFS("scripts"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	var chosen []string
	for _, b := range behaviours() {
		want := r.want(b)
		if want == nothingToTest {
			continue
		}
		t.Run(b.Name, func(t *testing.T) {
			chosen = append(chosen, b.Name)
			if err := os.WriteFile(filepath.Join(folder, b.Name), []byte(b.Script), 0o644); err != nil {
				t.Fatal(err)
			}
			t.Parallel() // waits for the parent to return
			got, err := os.ReadFile(filepath.Join(folder, b.Name+".out"))
			if err != nil {
				t.Fatal("did not run, after an earlier failure")
			}
			if strings.TrimSpace(string(got)) != want {
				t.Errorf("%s\ngot:\n%s\nwant:\n%s\nstderr:\n%.4000s", b.Script, got, want, harness.ReadFile(t, folder, b.Name+".err"))
			}
		})
	}
	if len(chosen) > 0 {
		got := r.run(t, "export ROUTE="+r.name+" BEHAVIOURS="+folder+" SCRIPTS="+folder+"/scripts CHOSEN='"+strings.Join(chosen, " ")+"'\n")
		t.Log(got.Stdout, got.Stderr)
	}
}

func (r route) run(t *testing.T, exports string) harness.Result {
	if r.slurm != nil {
		return r.slurm.LabScript(t, "-N 2", exports+r.script)
	}
	return harness.Run(t, []string{"LAB=" + harness.Project() + "/test/lab"}, exports+r.script)
}

func (r route) want(b harness.Case) string {
	for _, d := range differences() {
		if d.behaviour == b.Name && slices.Contains(strings.Fields(d.routes), r.name) {
			return d.want
		}
	}
	return b.Want
}

func TestEachDifferenceNamesABehaviourItsRoutesAndAReason(t *testing.T) {
	for _, d := range differences() {
		known := slices.ContainsFunc(behaviours(), func(b harness.Case) bool { return b.Name == d.behaviour && b.Want != d.want })
		for name := range strings.FieldsSeq(d.routes) {
			known = known && slices.ContainsFunc(routes(), func(r route) bool { return r.name == name })
		}
		if !known || d.why == "" {
			t.Errorf("%+v", d)
		}
	}
}
