package slurm

// This file describes the site to someone who asks whether glaunch suits it.

// Survey is what the controller's settings mean for glaunch.
type Survey struct {
	Version     string
	UnknownKeys []string // those that the table in settings.go lacks
}

// SurveySite returns false if scontrol does not answer.
func SurveySite() (Survey, bool) {
	c := parseConfig(scontrol("show", "config"))
	return Survey{c["SLURM_VERSION"], unknownKeys(c)}, len(c) > 0
}
