// Signs of life for a member that has been stopped, whose items go on running.

package share

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/sys/helpers"
	"glaunch/launcher/internal/sys/process"
)

// ProxyMode is glaunch's first argument for RunProxy, whose own follow it.
const ProxyMode = "--glaunch-farm-proxy"

// StartProxy starts a child that ends with the membership or this process. It has a session of its own, so Ctrl-Z passes it by.
func (s *Membership) StartProxy(supervisor *process.Supervisor) error {
	self, err := helpers.Glaunch()
	if err != nil {
		return err
	}
	pid, err := supervisor.Start(process.Command{
		Path: self, Args: []string{self, ProxyMode, s.beatFile(s.Name), s.timing.Beat.String()}, Files: []int{process.Null, process.Null, process.Null},
		Env: []string{"GOMAXPROCS=1"},
	}, func(process.Exit) {})
	if err == nil {
		s.workers.Go(func() {
			<-s.active.Done()
			supervisor.Signal(pid, unix.SIGKILL)
		})
	}
	return err
}

// RunProxy writes the beat file while its parent is stopped.
func RunProxy(beatFile, beat string) error {
	pause, err := time.ParseDuration(beat)
	for count := 0; err == nil; count++ {
		time.Sleep(pause)
		stat, _ := process.ReadStat("/proc/" + strconv.Itoa(os.Getppid()) + "/stat")
		if stat.State == 'T' || stat.State == 't' {
			_ = writeSign(beatFile, "stopped "+strconv.Itoa(count)) // the next may succeed
		}
	}
	return err
}
