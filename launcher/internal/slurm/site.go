package slurm

// This file reads the site's defaults from "scontrol show config".

import (
	"strings"
	"time"

	"glaunch/engine"
)

// DefaultKillWait is Slurm's, and holds outside Slurm too.
const DefaultKillWait = 30 * time.Second

// Site holds the cluster's settings that change a step's result.
type Site struct {
	KillOnBadExit          bool
	KillWait, WaitTime     time.Duration
	MPI                    string // MpiDefault, unless what glaunch offers anyway covers it
	MpiDefault             string // as configured, in lower case
	TaskProlog, TaskEpilog string
	UnpropagatedLimits     []int // the RLIMIT_* resources that tasks take from their node, unless --propagate is given
	OOMKillStep            bool
	OverMemoryKill         bool     // a step is ended for its memory even where no cgroup confines it
	HandOver               []string // why only the real srun can run a step here
	Placement              engine.SiteDefaults
}

func parseSite(config string) Site {
	site := Site{KillWait: DefaultKillWait}
	for line := range strings.Lines(config) {
		key, value, _ := strings.Cut(line, "=")
		site.set(strings.TrimSpace(key), strings.ToLower(strings.TrimSpace(value)))
	}
	return site
}

func (s *Site) set(key, value string) {
	switch key {
	case "KillOnBadExit":
		s.KillOnBadExit = value == "yes" || count(value) > 0
	case "KillWait":
		s.KillWait = seconds(value)
	case "WaitTime":
		s.WaitTime = seconds(value)
	case "MpiDefault":
		if value != "none" && value != "(null)" && !strings.HasPrefix(value, "pmi") {
			s.MPI = value
		}
	case "SelectTypeParameters", "TaskPluginParam":
		for flag := range strings.SplitSeq(value, ",") {
			s.setPlacement(flag)
		}
	}
}

func (s *Site) setPlacement(flag string) {
	switch name, unit, _ := strings.Cut(flag, "="); name {
	case "cr_core_default_dist_block":
		s.Placement.BlockAcrossSockets = true
	case "cr_pack_nodes":
		s.Placement.PackNodes = true
	case "cr_one_task_per_core":
		s.Placement.OneTaskPerCore = true
	case "autobind":
		s.Placement.Fallback = binding(unit)
	default:
		if mode := binding(name); mode != engine.BindUnnamed {
			s.Placement.Binding = mode
		}
	}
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

func seconds(text string) time.Duration {
	return time.Duration(count(strings.TrimSuffix(text, " sec"))) * time.Second
}
