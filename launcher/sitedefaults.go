package launcher

import (
	"os"

	"glaunch/launcher/internal/options"
)

// applySiteDefaults reads the command line again if the site has defaults for its options. They
// stand in for srun's input variables, so that whatever the user gave wins by the usual rules.
func (l *launcher) applySiteDefaults(args []string) (err error) {
	site, defaults := &l.job.Site, map[string]string{}
	for _, setting := range [...]struct {
		holds           bool
		variable, value string
	}{
		{site.SrunProlog != "", "SLURM_PROLOG", site.SrunProlog},
		{site.SrunEpilog != "", "SLURM_EPILOG", site.SrunEpilog},
		{site.AppendOutput, "SLURM_OPEN_MODE", "append"},
		{site.OOMKillStep, "SLURM_OOM_KILL_STEP", "1"},
	} {
		if _, set := os.LookupEnv(setting.variable); setting.holds && !set {
			defaults[setting.variable] = setting.value
		}
	}
	if len(defaults) > 0 {
		l.invocation, err = options.Parse(args, func(name string) (string, bool) {
			if value, found := defaults[name]; found {
				return value, true
			}
			return os.LookupEnv(name)
		})
	}
	for index := 0; err == nil && site.VerboseBinding && index < len(l.invocation.Components); index++ {
		l.invocation.Components[index].CPUBind.Verbose = true
	}
	return err
}
