package slurm

// This file turns the site's settings into what a step needs. settings.go says what becomes of each key.

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"glaunch/engine"
	"glaunch/launcher/internal/sys/process"
)

// Slurm's defaults, which hold outside Slurm too.
const (
	DefaultKillWait    = 30 * time.Second
	DefaultNodeTimeout = 300 * time.Second
)

// forEver stands for a SlurmdTimeout of 0, with which Slurm gives no node up.
const forEver = 365 * 24 * time.Hour

// Site holds the cluster's settings that change a step's result.
type Site struct {
	Release                int // 2605 for Slurm 26.05
	KillOnBadExit          bool
	KillWait, WaitTime     time.Duration
	NodeTimeout            time.Duration // how long a node may be silent
	MPI                    string        // MpiDefault, unless what glaunch offers anyway covers it
	MpiDefault             string        // as configured, in lower case
	TaskProlog, TaskEpilog string
	SrunProlog, SrunEpilog string // the defaults of --prolog and --epilog
	AppendOutput           bool   // the default of --open-mode
	VerboseBinding         bool   // every step reports as under --cpu-bind=verbose
	UnpropagatedLimits     []int  // the RLIMIT_* resources that tasks take from their node, unless --propagate is given
	PropagatesPriority     bool
	AgentsNice             int  // with that, the nice value of whoever read these settings to start the agents
	Slingshot              bool // the nodes of a step can reach each other only if they have the same VNI
	OOMKillStep            bool
	OverMemoryKill         bool  // a step is ended for its memory even where no cgroup confines it
	MemoryPercent          int   // how much of its memory a confined step may use; 0 where cgroups confine none
	LeastMemoryMB          int64 // what a confined step may use, however little it asked for
	End                    End   // of the job, as the agents started
	PluginVariables        []PluginVariable
	SpoolDir               string   // of the nodes' daemons
	HandOver               []string // why only the real srun can run a step here
	Placement              engine.SiteDefaults
}

func (c config) site() Site {
	site := Site{
		KillOnBadExit: c.isOn("KillOnBadExit"), KillWait: DefaultKillWait, NodeTimeout: DefaultNodeTimeout, WaitTime: seconds(c.number("WaitTime")),
		MpiDefault: strings.ToLower(c["MpiDefault"]),
		Release:    c.release(), TaskProlog: c["TaskProlog"], TaskEpilog: c["TaskEpilog"],
		SrunProlog: c["SrunProlog"], SrunEpilog: c["SrunEpilog"],
		AppendOutput:       c.isOn("JobFileAppend"),
		VerboseBinding:     c.has("TaskPluginParam", "verbose"),
		UnpropagatedLimits: unpropagatedLimits(c),
		PropagatesPriority: c.isOn("PropagatePrioProcess"),
		SpoolDir:           c["SlurmdSpoolDir"], Slingshot: c.has("SwitchType", "hpe_slingshot"),
		OOMKillStep:    c.has("TaskPluginParam", "oomkillstep"),
		OverMemoryKill: c.has("JobAcctGatherParams", "overmemorykill"),
		HandOver:       reasonsToHandOver(c),
		Placement:      placementDefaults(c),
	}
	if site.PropagatesPriority {
		site.AgentsNice = process.Nice()
	}
	if c["KillWait"] != "" {
		site.KillWait = seconds(c.number("KillWait"))
	}
	if c["SlurmdTimeout"] != "" {
		site.NodeTimeout = cmp.Or(seconds(c.number("SlurmdTimeout")), forEver)
	}
	if site.MpiDefault != "none" && !strings.HasPrefix(site.MpiDefault, "pmi") {
		site.MPI = site.MpiDefault
	}
	if c.has("TaskPlugin", "cgroup") && c.isOn("ConstrainRAMSpace") {
		site.MemoryPercent, site.LeastMemoryMB = c.number("AllowedRAMSpace"), int64(c.number("MinRAMSpace"))
	}
	return site
}

// ReasonsToHandOver adds to HandOver what depends on the calling process. An agent cannot give a task a lower nice value than its own.
func (s Site) ReasonsToHandOver() []string {
	if s.PropagatesPriority && process.Nice() < s.AgentsNice {
		return append(slices.Clip(s.HandOver), "the site's PropagatePrioProcess gives tasks this shell's nice value, which is below that of the job's first step")
	}
	return s.HandOver
}

// MemoryLimitMB is the use at which Slurm ends a step that asked for so much on a node, or 0 if it never does.
func (s Site) MemoryLimitMB(asked int64) int64 {
	var limit int64
	if asked > 0 && s.MemoryPercent > 0 {
		limit = max(asked*int64(s.MemoryPercent)/100, s.LeastMemoryMB)
	}
	if s.OverMemoryKill && (limit == 0 || asked < limit) {
		return asked
	}
	return limit
}

func unpropagatedLimits(c config) (numbers []int) {
	for _, resource := range process.Resources() {
		name := strings.ToLower(resource.Name)
		excepted := c.has("PropagateResourceLimitsExcept", "all", name, "rlimit_"+name)
		leftOut := c["PropagateResourceLimits"] != "" && !c.has("PropagateResourceLimits", "all", name, "rlimit_"+name)
		if excepted || leftOut {
			numbers = append(numbers, resource.Number)
		}
	}
	return numbers
}

func seconds(count int) time.Duration { return time.Duration(count) * time.Second }

func placementDefaults(c config) (site engine.SiteDefaults) {
	site.BlockAcrossSockets = c.has("SelectTypeParameters", "cr_core_default_dist_block")
	site.PackNodes = c.has("SelectTypeParameters", "cr_pack_nodes")
	site.OneTaskPerCore = c.has("SelectTypeParameters", "cr_one_task_per_core")
	site.GPUsInRankOrder = c.number("SLURM_VERSION") == 22
	site.ConfinesDevices = c.has("TaskPlugin", "cgroup") && c.isOn("ConstrainDevices")
	for _, flag := range c.flags("TaskPluginParam") {
		if unit, found := strings.CutPrefix(flag, "autobind="); found {
			site.Fallback = binding(unit)
		} else if mode := binding(flag); mode != engine.BindUnnamed {
			site.Binding = mode
		}
	}
	if _, known := c["TaskPlugin"]; known && !c.has("TaskPlugin", "affinity") {
		site.Binding, site.Fallback = engine.BindNone, engine.BindUnnamed
		site.Unconfined = !c.has("TaskPlugin", "cgroup") || !c.isOn("ConstrainCores")
	}
	return site
}

func binding(unit string) engine.CPUBindMode {
	switch unit {
	case "none":
		return engine.BindNone
	case "threads":
		return engine.BindThreads
	case "cores":
		return engine.BindCores
	case "sockets":
		return engine.BindSockets
	case "ldoms":
		return engine.BindNUMA
	}
	return engine.BindUnnamed
}

// Survey is what the controller's settings mean for glaunch.
type Survey struct {
	Version     string
	UnknownKeys []string // those that the table in settings.go lacks
}

// SurveySite returns false if scontrol does not answer.
func SurveySite(env Env, supervisor *process.Supervisor) (Survey, bool) {
	c := parseConfig(Client{env, supervisor}.showConfig().text)
	return Survey{c["SLURM_VERSION"], unknownKeys(c)}, len(c) > 0
}
