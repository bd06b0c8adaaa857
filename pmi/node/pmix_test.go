package node

import (
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"glaunch/pmi/internal/pmix"
)

func (k *task) callPMIx() *task {
	program := k.call("PMIX_SERVER_URI3")
	program.write(openingOfPMIx)
	return program
}

// fakeHelper is the far end of a helper's descriptors.
type fakeHelper struct {
	*pmix.Link
	socket, passing *os.File
}

func (r *rig) fakeHelpers() <-chan fakeHelper {
	started := make(chan fakeHelper, len(r.servers))
	keep := func(file *os.File) *os.File {
		fd, _ := unix.Dup(int(file.Fd()))
		return os.NewFile(uintptr(fd), "helper")
	}
	r.startHelper = func(_ []string, files []*os.File) (func(), error) {
		socket := keep(files[0])
		started <- fakeHelper{pmix.NewLink(socket), socket, keep(files[1])}
		return func() {}, nil
	}
	return started
}

func (h fakeHelper) becomeReady(t *testing.T, node int) fakeHelper {
	if setup, err := h.ReceiveSetup(); err != nil || setup.Node != node || setup.Job.Layout().Nodes[1] != "n1" {
		t.Fatalf("got %+v, %v", setup, err)
	}
	h.Send(pmix.Frame{Kind: pmix.Ready})
	return h
}

func TestMissingHelperSaysWhatToInstall(t *testing.T) {
	r := newRig(t, Config{}, 0, 0)
	r.attach(0).callPMIx()
	r.wantFailure("1 no helper; install glaunch-pmix")
}

func TestHelpersAreStartedOnDemandAndJoined(t *testing.T) {
	r := newRig(t, Config{}, 0, 1)
	started := r.fakeHelpers()
	r.attach(0).callPMIx()
	first := (<-started).becomeReady(t, 0)
	if n, err := first.passing.Read(make([]byte, 1)); n != 1 {
		t.Fatalf("no connection was passed: %v", err)
	}

	first.Send(pmix.Frame{Kind: pmix.Fetch, ID: 5, Rank: 1})
	r.attach(1).callPMIx()
	second := (<-started).becomeReady(t, 1)
	request, _ := second.Receive()
	second.Send(pmix.Frame{Kind: pmix.Reply, ID: request.ID, Data: []byte("card")})
	if reply, _ := first.Receive(); request.Rank != 1 || reply.ID != 5 || string(reply.Data) != "card" {
		t.Errorf("%+v was answered by %+v", request, reply)
	}

	_ = second.socket.Close()
	r.wantFailure("1 PMIx: glaunch-pmix ended unexpectedly")
	r.servers[0].Close()
	if _, err := os.Stat(r.servers[0].config.ScratchDir); err == nil {
		t.Error("the scratch folder is left")
	}
	r.wantNoFailure()
}

func TestEachProgramOfOneTaskHasAHelperWhileItRuns(t *testing.T) {
	r := newRig(t, Config{}, 0)
	started, k := r.fakeHelpers(), r.attach(0)
	var programs []*task
	var helpers []fakeHelper
	for range 2 {
		programs = append(programs, k.callPMIx())
		h := <-started
		if setup, err := h.ReceiveSetup(); err != nil || setup.Job.Size != 1 {
			t.Fatalf("got %+v, %v", setup, err)
		}
		h.Send(pmix.Frame{Kind: pmix.Ready})
		helpers = append(helpers, h)
	}
	_ = programs[0].socket.Close()
	if f, err := helpers[0].Receive(); err == nil {
		t.Errorf("the first helper was sent %+v, and not stopped", f)
	}
	helpers[1].Send(pmix.Frame{Kind: pmix.Aborted, ID: 4, Code: 9})
	if reply, err := helpers[1].Receive(); err != nil || reply.ID != 4 {
		t.Errorf("the second helper got %+v, %v", reply, err)
	}
	k.exit(0)
	r.wantNoFailure()
}

func TestTerminalOutlivesAMissingHelper(t *testing.T) {
	r := newRig(t, Config{Terminal: true}, 0)
	r.attach(0).callPMIx().wantHangUp()
	if warning := <-r.warnings; !strings.Contains(warning, "install glaunch-pmix") {
		t.Errorf("warned %q", warning)
	}
	r.wantNoFailure()
}

func TestHelperHasTheStepsEnvironment(t *testing.T) {
	r := newRig(t, Config{Environ: []string{"LD_LIBRARY_PATH=/module", "LD_PRELOAD=tracer.so", "PMIX_RANK=7", "UNSET"}}, 0, 0)
	environs := make(chan []string, 1)
	r.startHelper = func(env []string, _ []*os.File) (func(), error) {
		environs <- env
		return func() {}, nil
	}
	r.attach(0).callPMIx()
	if env := <-environs; !slices.Equal(env[:2], []string{"LD_LIBRARY_PATH=/module", "PMIX_MCA_gds=hash"}) {
		t.Errorf("got %q", env)
	}
}

func TestTasksAreToldTheServersVersion(t *testing.T) {
	for _, c := range []struct {
		file, code string
		isNew      bool
	}{
		{"libpmix.so.2.2.33", "", false}, {"libpmix.so.2.6.2", "", true}, {"libpmix.so.2.13.8", "", true},
		{"copy.so", "PMIx_Fence", false}, {"copy.so", "PMIx_Group_construct", true},
	} {
		dir := t.TempDir()
		if os.WriteFile(dir+"/"+c.file, []byte(c.code), 0o600) != nil || os.Symlink(c.file, dir+"/"+pmix.LibraryName) != nil {
			t.Fatal("cannot make the library")
		}
		for _, variable := range []string{"LD_LIBRARY_PATH=/absent:" + dir, "GLAUNCH_PMIX_LIBRARY=" + dir + "/" + c.file} {
			k := newRig(t, Config{Environ: []string{variable}}, 0).attach(0)
			if (k.variable("PMIX_SERVER_URI41") != "") != c.isNew || k.variable("PMIX_SERVER_URI3") == "" {
				t.Errorf("%+v by %s: got %q", c, variable, k.env)
			}
		}
	}
}
