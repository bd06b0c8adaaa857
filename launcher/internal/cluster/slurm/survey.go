package slurm

// This file describes the site to someone who asks whether glaunch suits it.

import "glaunch/launcher/internal/sys/process"

// Survey is what the controller's settings mean for glaunch.
type Survey struct {
	Version     string
	UnknownKeys []string // those that the table in settings.go lacks
}

// SurveySite returns false if scontrol does not answer.
func SurveySite(env Env, supervisor *process.Supervisor) (Survey, bool) {
	c := parseConfig(controller{env, supervisor}.show("show", "config"))
	return Survey{c["SLURM_VERSION"], unknownKeys(c)}, len(c) > 0
}

// TaskSlots is how many tasks of one CPU the job can run on the node. threadsPerCore is the job's limit, or 0.
func (s NodeAllocation) TaskSlots(threadsPerCore int) int {
	if s.coresAreCPUs() {
		threadsPerCore = 1
	}
	cpus := max(s.CPUs, s.CPUIDs.Len())
	if threadsPerCore > 0 && threadsPerCore < s.Threads && s.CPUIDs.Len() > 0 {
		return cpus / s.Threads * threadsPerCore
	}
	return cpus
}
