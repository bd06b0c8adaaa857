package job

// This file finds a job that a host file lists, outside Slurm.

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/agent"
	"glaunch/launcher/internal/lockfile"
	"glaunch/launcher/internal/slurm"
)

const (
	sshVariable = "GLAUNCH_SSH"
	// hostsJobVariable tells a task's glaunch which job it is in, where the host file may be out of reach.
	hostsJobVariable = "GLAUNCH_HOSTS_JOB"
	maxHostFile      = 1 << 20
	maxHosts         = 4096 // each costs an ssh process on this host
)

func (j *Job) discoverHosts() (err error) {
	j.Here = j.env.NodeName()
	scope := j.env.Get(hostsJobVariable)
	if j.ID = j.env.Get("GLAUNCH_JOB_ID"); scope == "" || j.ID == "" {
		hosts, err := j.hosts()
		if err != nil {
			return err
		}
		seed := digest([]byte(j.Here), []byte(strings.Join(hosts, ",")))
		j.ID, scope = madeUpID(seed), fmt.Sprintf("hosts-%x", seed)
	}
	j.Variables = []string{hostsJobVariable + "=" + scope}
	if err := j.enterOnNode(scope); err != nil {
		return err
	}
	if j.purpose == launching {
		if j.users, err = lockfile.Lock(j.StateDir+agent.UsersLock, lockfile.Shared); err != nil {
			return err
		}
	}
	return j.discoverAgents(j.hostsCharter)
}

func (j *Job) hostsCharter() (agent.Charter, error) {
	hosts, err := j.hosts()
	shares := make([]slurm.NodeAllocation, len(hosts))
	for index, host := range hosts {
		shares[index].Node = host
	}
	charter := j.charter(engine.Allocation{Name: "the host file", Defaults: engine.SiteDefaults{WholeStepsTakeGPUs: true}}, shares)
	charter.SSH = strings.Fields(cmp.Or(strings.TrimSpace(j.env.Get(sshVariable)), "ssh"))
	charter.SSH = append(charter.SSH, "-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=20", "-o", "ServerAliveInterval=15")
	charter.Shell = os.Getppid()
	return charter, err
}

func (j *Job) hosts() ([]string, error) {
	path := j.env.Get(hostFileVariable)
	text, err := readAtMost(path, maxHostFile)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; name a file with a host on each line, or unset it", hostFileVariable, err)
	}
	hosts, err := parseHosts(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %q: %w", hostFileVariable, path, err)
	}
	return hosts, nil
}

func readAtMost(path string, limit int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > limit {
		return "", fmt.Errorf("%q is larger than %d KiB", path, limit>>10)
	}
	return string(data), err
}

// parseHosts counts a host once, since other schedulers list it once for each core.
func parseHosts(text string) (hosts []string, err error) {
	if strings.Contains(text, "\x00") {
		return nil, errors.New("it holds NUL bytes, as UTF-16 does; save it as UTF-8")
	}
	seen := map[string]bool{}
	text = strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(text)
	for number, line := range strings.Split(text, "\n") {
		names, err := hostsOnLine(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number+1, err)
		}
		for _, name := range names {
			if !seen[name] {
				seen[name], hosts = true, append(hosts, name)
			}
		}
		if len(hosts) > maxHosts {
			return nil, fmt.Errorf("it names more than %d hosts, the most that glaunch starts over ssh", maxHosts)
		}
	}
	if len(hosts) == 0 {
		return nil, errors.New("it names no host; write one on each line")
	}
	return hosts, nil
}

func hostsOnLine(line string) ([]string, error) {
	line, _, _ = strings.Cut(line, "#")
	if line = strings.TrimSpace(line); line == "" {
		return nil, nil
	}
	names, err := hostlist.Expand(line)
	if err != nil {
		return nil, err
	}
	if index := slices.IndexFunc(names, isNoHostName); index >= 0 {
		return nil, fmt.Errorf("%.40q is not a host name; give names alone, since each host reports its own CPUs", names[index])
	}
	return names, nil
}

// isNoHostName also keeps a line from passing for an option of ssh.
func isNoHostName(name string) bool {
	return strings.HasPrefix(name, "-") || strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(".-_", r)
	})
}
