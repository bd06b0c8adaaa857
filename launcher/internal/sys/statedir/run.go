package statedir

import "os"

// Run names the state folders of one run of a job, of which each host has its own.
type Run struct {
	Base  string // empty if each host chooses its own
	Name  string
	Stamp string // tells the job from an earlier one with its id; empty if unknown
}

func (r Run) getenv(string) (string, bool) { return r.Base, true }

// Path keeps hosts apart even under a base that they share.
func (r Run) Path(host string) string { return Path(r.getenv, r.Name+"."+host) }

// IsStale tells whether a host's folder is that of an earlier job.
func (r Run) IsStale(host string) bool {
	stamp, _ := os.Readlink(Folder(r.Path(host)).Path(Submitted))
	return stamp != "" && r.Stamp != "" && stamp != r.Stamp
}

// Open returns a host's folder, with nothing of an earlier job in it.
func (r Run) Open(host string) (string, error) {
	if Check(r.Path(host)) == nil && r.IsStale(host) {
		if err := Folder(r.Path(host)).Discard(); err != nil {
			return "", err
		}
	}
	dir, err := Open(r.getenv, r.Name+"."+host)
	if err == nil && r.Stamp != "" {
		_ = os.Symlink(r.Stamp, Folder(dir).Path(Submitted)) // written in one move, or there already
	}
	return dir, err
}

// LedgerHost returns the host of the job's ledger as this folder remembers it, or "".
func (f Folder) LedgerHost() string {
	host, _ := os.Readlink(f.Path(Home))
	return host
}

// RememberLedgerHost keeps the first host proposed, so the ledger stays where it is when a later coordinator runs elsewhere.
func (f Folder) RememberLedgerHost(proposed string) string {
	if remembered := f.LedgerHost(); remembered != "" {
		return remembered
	}
	_ = os.Symlink(proposed, f.Path(Home)) // written in one move
	return proposed
}
