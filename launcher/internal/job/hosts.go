package job

// This file finds a job that a host file lists, outside Slurm.

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"glaunch/engine"
	"glaunch/engine/hostlist"
	"glaunch/launcher/internal/agent/client"
	"glaunch/launcher/internal/cluster/hostfile"
	"glaunch/launcher/internal/cluster/slurm"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/lockfile"
	"glaunch/launcher/internal/sys/statedir"
)

const (
	sshVariable = "GLAUNCH_SSH"
	// hostsJobVariable tells a task's glaunch which job it is in and on which hosts, where the host file may be out of reach.
	hostsJobVariable = "GLAUNCH_HOSTS_JOB"
)

// findHosts has all the host files of one caller share a job, so that editing the file books nothing twice.
// Each launcher sees the hosts of its own file.
func (s search) findHosts() (err error) {
	s.Here = s.env.NodeName()
	scope, list, _ := strings.Cut(s.env.Get(hostsJobVariable), " ")
	names, _ := hostlist.Expand(list) // without any, the file is read
	var hosts []slurm.NodeAllocation
	s.ID = s.env.Get("GLAUNCH_JOB_ID")
	if len(names) == 0 || s.ID == "" {
		hosts, err = s.hosts()
		if err != nil {
			return err
		}
		seed := digest(fmt.Append(nil, s.Here, s.ssh(), s.env.Get("PBS_JOBID"), s.env.Get("LSB_JOBID"), s.env.Get("JOB_ID")))
		s.ID, scope, names = madeUpID(seed), fmt.Sprintf("hosts-%x", seed), nil
		for _, host := range hosts {
			names = append(names, host.Node)
		}
	}
	s.Variables = append(s.Variables, hostsJobVariable+"="+scope+" "+hostlist.Compress(names))
	if err := s.enter(scope + "." + s.Here); err != nil {
		return err
	}
	config := protocol.CoordinatorConfig{
		Scope: scope + " " + statedir.Base(s.env), Here: s.Here, Run: statedir.Run{Base: statedir.Base(s.env), Name: scope},
		Facts: slurm.Facts{Site: s.Site, Nodes: hosts}, Shell: os.Getppid(), SSH: s.ssh(),
		Job: engine.Allocation{Name: "the host file", Defaults: engine.SiteDefaults{WholeStepsTakeGPUs: true}},
	}
	source := withHosts(hosts, client.Ensure(config.Scope, s.Here, s.supervisor, func() (protocol.CoordinatorConfig, error) {
		if hosts == nil {
			return config, protocol.JobIsOver(config.Job.Name)
		}
		return config, nil
	}))
	var table *protocol.NodeTable
	if s.reach < Launch {
		table, err = client.Lookup(config.Scope, s.Here)(protocol.TableRequest{})
	} else {
		s.users, err = lockfile.Lock(statedir.Folder(s.StateDir).Path(statedir.Launchers), lockfile.Shared)
		if err == nil {
			table, err = source(protocol.TableRequest{})
		}
	}
	switch {
	case err != nil:
		return err
	case table == nil:
		return s.guess(config)
	}
	return s.join(client.New(table, source, s.Here, client.Seen{Hosts: names}), table)
}

// withHosts has the coordinator add those hosts that its table lacks.
func withHosts(hosts []slurm.NodeAllocation, source protocol.TableSource) protocol.TableSource {
	return func(request protocol.TableRequest) (*protocol.NodeTable, error) {
		table, err := source(request)
		if table == nil {
			return nil, err
		}
		known := map[string]bool{}
		for index := range table.Members {
			known[table.Members[index].Name] = true
		}
		missing := slices.DeleteFunc(slices.Clone(hosts), func(host slurm.NodeAllocation) bool { return known[host.Node] })
		if len(missing) == 0 {
			return table, nil
		}
		return source(protocol.TableRequest{Hosts: missing})
	}
}

func (s search) ssh() []string {
	return append(strings.Fields(cmp.Or(strings.TrimSpace(s.env.Get(sshVariable)), "ssh")),
		"-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=20", "-o", "ServerAliveInterval=15", "-o", "ServerAliveCountMax=240")
}

func (s search) hosts() (nodes []slurm.NodeAllocation, _ error) {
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
	for _, host := range hosts {
		nodes = append(nodes, slurm.NodeAllocation{Node: host.Name, Slots: host.Slots})
	}
	return nodes, nil
}
