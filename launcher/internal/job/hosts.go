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
	"glaunch/launcher/internal/agent/client"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/lockfile"
	"glaunch/launcher/internal/sys/statedir"
	"glaunch/launcher/internal/sys/text"
)

const (
	sshVariable = "GLAUNCH_SSH"
	// hostsJobVariable tells a task's glaunch which job it is in, where the host file may be out of reach.
	hostsJobVariable = "GLAUNCH_HOSTS_JOB"
	maxHostFileMiB   = 1
	maxHosts         = 4096 // each costs an ssh process on this host
)

func (s search) findHosts() (err error) {
	s.Here = s.env.NodeName()
	scope := s.env.Get(hostsJobVariable)
	s.ID = s.env.Get("GLAUNCH_JOB_ID")
	if scope == "" || s.ID == "" {
		hosts, err := s.hosts()
		if err != nil {
			return err
		}
		seed := digest([]byte(s.Here), []byte(strings.Join(hosts, ",")))
		s.ID, scope = madeUpID(seed), fmt.Sprintf("hosts-%x", seed)
	}
	s.Variables = append(s.Variables, hostsJobVariable+"="+scope)
	folder := statedir.Run{Base: statedir.Base(s.env), Name: scope}
	if err := s.enter(scope + "." + s.Here); err != nil {
		return err
	}
	sockets := scope + " " + statedir.Base(s.env)
	configure := func() (protocol.CoordinatorConfig, error) { return s.configureHosts(sockets, folder) }
	source := client.Ensure(sockets, s.Here, s.supervisor, configure)
	var table *protocol.NodeTable
	if s.reach < Launch {
		table, err = client.Lookup(sockets, s.Here)(protocol.TableRequest{})
	} else {
		s.users, err = lockfile.Lock(statedir.Folder(s.StateDir).Path(statedir.Launchers), lockfile.Shared)
		if err == nil {
			table, err = source(protocol.TableRequest{})
		}
	}
	if err != nil {
		return err
	}
	if table != nil {
		return s.join(table, source)
	}
	config, err := configure()
	if err != nil {
		return err
	}
	return s.guess(config)
}

func (s search) configureHosts(scope string, folder statedir.Run) (protocol.CoordinatorConfig, error) {
	config := protocol.CoordinatorConfig{
		Scope: scope, Here: s.Here, Run: folder, Facts: slurm.Facts{Site: s.Site}, Shell: os.Getppid(),
		Job: engine.Allocation{Name: "the host file", Defaults: engine.SiteDefaults{WholeStepsTakeGPUs: true}},
		SSH: append(strings.Fields(cmp.Or(strings.TrimSpace(s.env.Get(sshVariable)), "ssh")),
			"-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=20", "-o", "ServerAliveInterval=15"),
	}
	hosts, err := s.hosts()
	for _, host := range hosts {
		config.Facts.Nodes = append(config.Facts.Nodes, slurm.NodeAllocation{Node: host})
	}
	return config, err
}

func (s search) hosts() ([]string, error) {
	path := s.env.Get(hostFileVariable)
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; name a file with a host on each line, or unset it", hostFileVariable, err)
	}
	defer file.Close()
	hosts, err := readHosts(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %q: %w", hostFileVariable, path, err)
	}
	return hosts, nil
}

// readHosts counts a host once, since other schedulers list it once for each core.
func readHosts(input io.Reader) (hosts []string, err error) {
	seen := map[string]bool{}
	err = text.EachLine(input, maxHostFileMiB, func(line string) error {
		names, err := hostsOnLine(line)
		for _, name := range names {
			if !seen[name] {
				seen[name], hosts = true, append(hosts, name)
			}
		}
		if len(hosts) > maxHosts {
			return fmt.Errorf("it names more than %d hosts, the most that glaunch starts over ssh", maxHosts)
		}
		return err
	})
	if err == nil && len(hosts) == 0 {
		err = errors.New("it names no host; write one on each line")
	}
	return hosts, err
}

func hostsOnLine(line string) ([]string, error) {
	line, _, _ = strings.Cut(line, "#")
	line = strings.TrimSpace(line)
	if line == "" {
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
