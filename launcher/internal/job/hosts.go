package job

// This file finds a job that a host file lists, outside Slurm.

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"glaunch/engine"
	"glaunch/launcher/internal/agent/client"
	"glaunch/launcher/internal/cluster/hostfile"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/lockfile"
	"glaunch/launcher/internal/sys/statedir"
)

const (
	sshVariable = "GLAUNCH_SSH"
	// hostsJobVariable tells a task's glaunch which job it is in, where the host file may be out of reach.
	hostsJobVariable = "GLAUNCH_HOSTS_JOB"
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
		seed := digest([]byte(s.Here), fmt.Append(nil, hosts))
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
		config.Facts.Nodes = append(config.Facts.Nodes, slurm.NodeAllocation{Node: host.Name, Slots: host.Slots})
	}
	return config, err
}

func (s search) hosts() ([]hostfile.Host, error) {
	path := s.env.Get(hostFileVariable)
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; name a file with a host on each line, or unset it", hostFileVariable, err)
	}
	defer file.Close()
	hosts, err := hostfile.Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %q: %w", hostFileVariable, path, err)
	}
	return hosts, nil
}
