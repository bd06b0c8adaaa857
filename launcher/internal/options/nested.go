package options

import "strings"

// A step tells its tasks how they were bound, in the very variables that a nested step reads as
// requests. This file tells such a report from a request that the user exported.

const (
	// exportedPrefix, before a variable's name, keeps the user's value while a step's report replaces it.
	exportedPrefix = "GLAUNCH_EXPORTED_"
	// OwnValuePrefix, before a variable's name, repeats a value that glaunch chose and the user did not.
	OwnValuePrefix = "GLAUNCH_SET_"
)

// setByParent reports whether an option's variable holds what an enclosing step,
// whether glaunch's or srun's, or sbatch worked out for itself.
func (getenv environment) setByParent(id id, text string) bool {
	switch id {
	case optCPUBind:
		return getenv.matchesReport("SLURM_CPU_BIND", text)
	case optMemBind:
		return getenv.insideStep() && getenv.matchesReport("SLURM_MEM_BIND", text)
	case optTresBind:
		return text == getenv.value(OwnValuePrefix+"SLURM_TRES_BIND") || getenv.impliesGPUBinding(text)
	case optDistribution:
		return getenv.insideStep() && getenv.isDefaultOrder(text)
	}
	return false
}

func (getenv environment) insideStep() bool { return getenv.value("SLURM_STEP_NUM_TASKS") != "" }

// matchesReport compares a binding with the pieces that a step sets beside it, and that a user who
// exports a binding leaves alone: "quiet,mask_cpu:0x3" comes with "quiet", "mask_cpu:" and "0x3".
func (getenv environment) matchesReport(name, text string) bool {
	verbosity := getenv.value(name + "_VERBOSE")
	rest, found := strings.CutPrefix(text, verbosity)
	rest = strings.TrimPrefix(strings.TrimPrefix(rest, ",prefer"), ",")
	return verbosity != "" && found && rest == getenv.value(name+"_TYPE")+getenv.value(name+"_LIST")
}

// impliesGPUBinding reports whether the binding only repeats an inherited count. Left in force,
// "per_task:1" would bind one GPU to a task that now asks for two.
func (getenv environment) impliesGPUBinding(text string) bool {
	mode, _ := cutGPUName(text)
	if count, found := strings.CutPrefix(mode, "single:"); found {
		return count == getenv.value("SLURM_NTASKS_PER_GPU") || count == getenv.value("SLURM_NTASKS_PER_TRES")
	}
	count, found := strings.CutPrefix(mode, "per_task:")
	if !found {
		return false
	}
	perTask, _ := parseTresPerTask(getenv.value("SLURM_TRES_PER_TASK"))
	return endsInCount(perTask.gpus, count) || endsInCount(getenv.value("SLURM_GPUS_PER_TASK"), count)
}

func endsInCount(gpus, count string) bool {
	return gpus != "" && gpus[strings.LastIndexByte(gpus, ':')+1:] == count
}

// isDefaultOrder reports whether the enclosing step would have had this order unasked,
// or has one that means nothing without its own host list.
func (getenv environment) isDefaultOrder(text string) bool {
	tasks, _ := parseNumber(getenv.value("SLURM_STEP_NUM_TASKS"))
	nodes, _ := parseNumber(getenv.value("SLURM_STEP_NUM_NODES"))
	return text == "block" || text == "arbitrary" || text == "cyclic" && tasks <= nodes
}

// keepExported passes the user's own requests on to nested steps, past this step's reports.
func (r *reader) keepExported() {
	for _, report := range [...]struct {
		id     id
		keptIn string
	}{
		{optCPUBind, exportedPrefix + "SLURM_CPU_BIND"},
		{optMemBind, exportedPrefix + "SLURM_MEM_BIND"},
		{optTresBind, exportedPrefix + "SLURM_TRES_BIND"},
		{optDistribution, exportedPrefix + "SLURM_DISTRIBUTION"},
	} {
		if text := r.inherited(report.id).text; text != r.getenv.value(report.keptIn) {
			r.export(report.keptIn, text)
		}
	}
}
