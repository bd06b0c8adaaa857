package ctl

// This file is `glaunchctl topology`.

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"glaunch/engine"
	"glaunch/engine/idset"
	"glaunch/engine/topology"
	"glaunch/launcher/internal/cluster/allocation"
	"glaunch/launcher/internal/sys/text"
)

func topologyCommand(attach attacher) *cli.Command {
	return &cli.Command{
		Name: "topology", Usage: "show the nodes' sockets, NUMA nodes, cores, GPUs and links",
		Flags:  []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print a cluster file for GLAUNCH_CLUSTER", DisableDefaultText: true}},
		Before: noArguments,
		Action: func(c *cli.Context) error {
			job, err := attach()
			if err != nil {
				return err
			}
			format := topologyText
			if c.Bool("json") {
				format = allocation.ClusterJSON
			}
			output, err := format(job.allocation)
			if err == nil {
				_, err = c.App.Writer.Write(output)
			}
			return err
		},
	}
}

func topologyText(nodes engine.Allocation) ([]byte, error) {
	var parts []string
	for _, run := range allocation.Runs(nodes.Nodes) {
		node := run[0]
		domains := domainsOf(node.Machine)
		parts = append(parts, text.Printable(allocation.NamesOf(run))+": "+nodeSummary(node, domains), domainTable(node, domains))
		if len(node.Machine.GPUs) > 0 {
			parts = append(parts, gpuTable(node, domains))
		}
		if slices.ContainsFunc(node.Machine.GPUs, func(gpu topology.GPU) bool { return len(gpu.Links) > 0 }) {
			parts = append(parts, linkTable(node.Machine.GPUs))
		}
	}
	return []byte(strings.Join(parts, "\n")), nil
}

// domain is the part of a socket that lies in one NUMA node.
type domain struct {
	socket, numa, cores int
	cpus, caches        idset.Set
}

func domainsOf(machine *topology.Machine) (domains []domain) {
	for _, core := range machine.Cores {
		at := slices.IndexFunc(domains, func(d domain) bool { return d.socket == core.Socket && d.numa == core.NUMA })
		if at < 0 {
			at, domains = len(domains), append(domains, domain{socket: core.Socket, numa: core.NUMA})
		}
		d := &domains[at]
		d.cores, d.cpus, d.caches = d.cores+1, d.cpus.Union(core.CPUs), d.caches.Union(idset.Of(core.Cache))
	}
	return domains
}

func nodeSummary(node engine.Node, domains []domain) string {
	var sockets, numaNodes, cpus idset.Set
	for _, d := range domains {
		sockets, numaNodes, cpus = sockets.Union(idset.Of(d.socket)), numaNodes.Union(idset.Of(d.numa)), cpus.Union(d.cpus)
	}
	owned := text.Count(node.CPUs.Len(), "CPU")
	if node.Machine.CoresAreCPUs {
		owned += " (Slurm counts a core as one)"
	}
	return fmt.Sprintf("%s, %s, %s, %s\nthe job has %s, %s and %d MB\n",
		text.Count(sockets.Len(), "socket"), text.Count(numaNodes.Len(), "NUMA node"), text.Count(len(node.Machine.Cores), "core"),
		text.Count(cpus.Len(), "CPU"), owned, text.Count(node.GPUs.Len(), "GPU"), node.MemoryMB)
}

func domainTable(node engine.Node, domains []domain) string {
	rows := [][]string{{"SOCKET", "NUMA", "CORES", "CACHES", "CPUS", "IN JOB"}}
	for _, d := range domains {
		inJob := cmp.Or(d.cpus.Intersect(node.CPUs).String(), text.Nothing)
		if node.CPUs.Contains(d.cpus) {
			inJob = "all"
		}
		rows = append(rows, []string{
			strconv.Itoa(d.socket), strconv.Itoa(d.numa), strconv.Itoa(d.cores), strconv.Itoa(d.caches.Len()), d.cpus.String(), inJob,
		})
	}
	return text.Table(rows)
}

func gpuTable(node engine.Node, domains []domain) string {
	rows := [][]string{{"GPU", "MODEL", "PCI", "NUMA", "NEAR CPUS", "IN JOB AS"}}
	for id, gpu := range node.Machine.GPUs {
		token := text.Nothing
		if node.GPUs.Has(id) {
			token = gpu.Token
		}
		rows = append(rows, []string{
			strconv.Itoa(id), modelOf(gpu), cmp.Or(gpu.PCI, text.Nothing),
			cmp.Or(numaNodesOf(gpu.Near, domains).String(), text.Nothing), cmp.Or(gpu.Near.String(), "unknown"), token,
		})
	}
	return text.Table(rows)
}

func modelOf(gpu topology.GPU) string {
	if gpu.Type == "" {
		return cmp.Or(gpu.Model, text.Nothing)
	}
	return strings.TrimSpace(gpu.Model + " (gpu:" + gpu.Type + ")")
}

func numaNodesOf(cpus idset.Set, domains []domain) (nodes idset.Set) {
	for _, d := range domains {
		if d.cpus.Meets(cpus) {
			nodes = nodes.Union(idset.Of(d.numa))
		}
	}
	return nodes
}

func linkTable(gpus []topology.GPU) string {
	rows := [][]string{{"LINKS"}}
	for id, gpu := range gpus {
		row := append([]string{"GPU" + strconv.Itoa(id)}, slices.Repeat([]string{text.Nothing}, len(gpus))...)
		for other, count := range gpu.Links {
			if count > 0 {
				row[1+other] = strconv.Itoa(count)
			}
		}
		rows[0] = append(rows[0], row[0])
		rows = append(rows, row)
	}
	return text.Table(rows)
}
