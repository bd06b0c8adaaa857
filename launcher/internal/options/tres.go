package options

import (
	"fmt"
	"strings"
)

// splitTresPerTask turns --tres-per-task into the settings of -c and --gpus-per-task that it stands for.
func (r *reader) splitTresPerTask() {
	if s := r.get(optTresPerTask); s.onCommandLine() {
		perTask, err := parseTresPerTask(s.text)
		r.check(s, err)
		r.standIn(s, optCPUsPerTask, perTask.cpus)
		r.standIn(s, optGPUsPerTask, perTask.gpus)
		for _, item := range perTask.others {
			if strings.HasPrefix(item, "license") {
				r.invocation.warn("licences in --tres-per-task are ignored: they apply to a job, not to a step")
			} else {
				r.noteOtherResource(s, item)
			}
		}
	}
	if s := r.inherited(optTresPerTask); s.given() {
		perTask, _ := parseTresPerTask(s.text) // Slurm has checked the job's
		r.standIn(s, optCPUsPerTask, perTask.cpus)
		r.standIn(s, optGPUsPerTask, perTask.gpus)
		for _, item := range perTask.others {
			if strings.HasPrefix(item, "gres") && !strings.EqualFold(r.text(optGres), "none") {
				r.noteOtherResource(s, item)
			}
		}
	}
}

// standIn gives another option a value in the name of s, unless that option has one that is as strong.
func (r *reader) standIn(s setting, other id, text string) {
	switch direct := r.get(other); {
	case text == "":
	case direct.origin == typed && s.origin == typed:
		r.fail(conflict(direct, s))
	case direct.origin < s.origin:
		s.option = &option{id: other, name: s.option.name, value: s.option.value}
		s.written, s.text = s.text, text
		r.settings = append(r.settings, s)
	}
}

type tresPerTask struct {
	cpus, gpus string // as -c and --gpus-per-task would have them
	others     []string
}

// parseTresPerTask reads a list such as "cpu=4,gres/gpu:a100=2". Older releases wrote ":" for "=".
func parseTresPerTask(text string) (perTask tresPerTask, err error) {
	for item := range strings.SplitSeq(text, ",") {
		gpus, isGPU := cutGPUName(item)
		switch {
		case isGPU:
			perTask.gpus = strings.TrimPrefix(perTask.gpus+","+withCount(gpus), ",")
		case len(item) > len("cpu=") && (strings.HasPrefix(item, "cpu=") || strings.HasPrefix(item, "cpu:")):
			perTask.cpus = item[len("cpu="):]
		case strings.HasPrefix(item, "gres"), strings.HasPrefix(item, "license"):
			perTask.others = append(perTask.others, item)
		default:
			err = fmt.Errorf("%s cannot be counted per task; give cpu=N or gres/gpu[:TYPE]=N", shown(item))
		}
	}
	return perTask, err
}
