package slurm

// This file reads the settings that steer the engine.

import (
	"strings"

	"glaunch/engine"
)

func placementDefaults(c config) (site engine.SiteDefaults) {
	site.BlockAcrossSockets = c.has("SelectTypeParameters", "cr_core_default_dist_block")
	site.PackNodes = c.has("SelectTypeParameters", "cr_pack_nodes")
	site.OneTaskPerCore = c.has("SelectTypeParameters", "cr_one_task_per_core")
	site.GPUsInRankOrder = c.number("SLURM_VERSION") == 22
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
