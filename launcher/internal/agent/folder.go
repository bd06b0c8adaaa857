package agent

import (
	"os"

	"glaunch/launcher/internal/sys/statedir"
)

// Folder names the state folders of one run of a job, of which each host has its own.
type Folder struct {
	Base  string // in place of the default
	Run   string
	Stamp string // tells the job from an earlier one with its id; empty if unknown
}

func (f Folder) getenv(string) (string, bool) { return f.Base, true }

// Path keeps hosts apart even under a base that they share.
func (f Folder) Path(host string) string { return statedir.Path(f.getenv, f.Run+"."+host) }

// IsStale tells whether a host's folder is that of an earlier job.
func (f Folder) IsStale(host string) bool {
	stamp, _ := os.Readlink(statedir.Folder(f.Path(host)).Path(statedir.Submitted))
	return stamp != "" && f.Stamp != "" && stamp != f.Stamp
}

// Open returns a host's folder, with nothing of an earlier job in it.
func (f Folder) Open(host string) (string, error) {
	if statedir.Check(f.Path(host)) == nil && f.IsStale(host) {
		if err := statedir.Folder(f.Path(host)).Discard(); err != nil {
			return "", err
		}
	}
	dir, err := statedir.Open(f.getenv, f.Run+"."+host)
	if err == nil && f.Stamp != "" {
		_ = os.Symlink(f.Stamp, statedir.Folder(dir).Path(statedir.Submitted)) // written in one move, or there already
	}
	return dir, err
}
