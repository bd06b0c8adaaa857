package options

// This file applies a site's defaults, which are known only once the job has been found.

// SiteDefaults stand in for options that neither the command line nor a variable gives.
type SiteDefaults struct {
	Prolog, Epilog                            string
	AppendOutput, OOMKillStep, VerboseBinding bool
}

// chosen is the options among those that the user has given, with whatever value.
type chosen struct{ prolog, epilog, openMode, oomKillStep bool }

func (r *reader) noteChosen() {
	r.component.chosen = chosen{r.has(optProlog), r.has(optEpilog), r.has(optOpenMode), r.has(optOOMKillStep)}
}

// ApplySite also holds for the items of a farm.
func (i *Invocation) ApplySite(site SiteDefaults) {
	if i.Template != nil {
		i.Template.site = site
	}
	var last chosen // the step's options carry forward, so the last component has them all
	for index := range i.Components {
		c := &i.Components[index]
		last = c.chosen
		c.Append = c.Append || site.AppendOutput && !last.openMode
		c.CPUBind.Verbose = c.CPUBind.Verbose || site.VerboseBinding
		if site.OOMKillStep && !last.oomKillStep {
			i.Step.OOMKillStep, c.Variables = true, append(c.Variables, "SLURM_OOM_KILL_STEP=1")
		}
	}
	if !last.prolog {
		i.Step.Prolog = program(site.Prolog)
	}
	if !last.epilog {
		i.Step.Epilog = program(site.Epilog)
	}
}
