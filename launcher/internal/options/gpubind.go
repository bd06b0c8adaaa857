package options

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"glaunch/engine"
)

// readGPUBinding reads --gpu-bind, or one of its two other spellings.
func (r *reader) readGPUBinding() {
	r.either(optGPUBind, optTresBind)
	s, modes := r.gpuBindSetting()
	for _, word := range splitBinding(modes) {
		err := r.takeGPUWord(word)
		if errors.Is(err, errUnknownWord) {
			err = (&option{words: gpuBindWords}).unknownWord(word.keyword)
		}
		r.check(s, err)
	}
	if modes == "" {
		modes = impliedGPUBinding(r.component.Request.GPUs)
	} else if !s.onCommandLine() {
		return
	}
	if modes != "" {
		r.export("SLURM_TRES_BIND", "gres/gpu:"+modes)
		r.export(OwnValuePrefix+"SLURM_TRES_BIND", "gres/gpu:"+modes)
	} else if implied := r.getenv.value("SLURM_TRES_BIND"); implied != "" && !s.given() {
		r.export(OwnValuePrefix+"SLURM_TRES_BIND", implied) // the count that implied it may not reach a nested step
	}
}

// gpuBindSetting returns the setting that binds GPUs, and its value as --gpu-bind would have it.
func (r *reader) gpuBindSetting() (setting, string) {
	direct, byResource, byLetters := r.get(optGPUBind), r.get(optTresBind), r.get(optAccelBind)
	letters := r.accelModes(byLetters)
	switch {
	case letters != "" && !direct.onCommandLine() && !byResource.onCommandLine():
		return byLetters, letters
	case byResource.given():
		return byResource, r.gpuPartOf(byResource)
	}
	return direct, direct.text
}

// gpuPartOf picks the GPUs' binding from "gres/NAME:MODE+gres/NAME:MODE".
func (r *reader) gpuPartOf(s setting) (modes string) {
	for item := range strings.SplitSeq(s.text, "+") {
		switch rest, isGPU := cutGPUName(item); {
		case isGPU && rest != "":
			modes = rest
		case !isGPU && strings.HasPrefix(item, "gres/") && strings.Contains(item, ":"):
			r.noteOtherResource(s, item)
		case s.onCommandLine():
			r.check(s, errors.New("give gres/gpu:MODE, with a mode from --gpu-bind=help"))
		}
	}
	return modes
}

func (r *reader) accelModes(s setting) string {
	if strings.Trim(s.text, "gnv,") != "" {
		r.check(s, errors.New("give some of the letters g, n and v"))
	}
	if strings.Contains(s.text, "n") {
		r.invocation.warn("the n of --accel-bind is ignored: glaunch does not bind network cards")
	}
	var modes []string
	if strings.Contains(s.text, "v") {
		modes = append(modes, "verbose")
	}
	if strings.Contains(s.text, "g") {
		modes = append(modes, "closest")
	}
	return strings.Join(modes, ",")
}

func (r *reader) takeGPUWord(word bindWord) (err error) {
	binding := &r.component.Request.GPUBind
	switch word.keyword {
	case "verbose", "v":
		r.component.GPUBindVerbose = true
	case "none":
		*binding = engine.GPUBind{Mode: engine.GPUBindNone}
	case "closest":
		*binding = engine.GPUBind{Mode: engine.GPUBindClosest}
	case "single":
		*binding = engine.GPUBind{Mode: engine.GPUBindSingle}
		binding.Count, err = word.parseCount()
	case "per_task":
		*binding = engine.GPUBind{Mode: engine.GPUBindPerTask}
		binding.Count, err = word.parseCount()
	case "map", "map_gpu", "mask", "mask_gpu":
		*binding = engine.GPUBind{Mode: engine.GPUBindList}
		binding.List, err = word.parseList()
	default:
		return errUnknownWord
	}
	return err
}

func (w bindWord) parseCount() (int, error) {
	count, err := parseCount(w.list)
	if err != nil {
		return 0, fmt.Errorf("%s needs a count, as in %s:1", w.keyword, w.keyword)
	}
	return count, nil
}

func impliedGPUBinding(gpus engine.GPURequest) string {
	switch {
	case gpus.PerTask.Given():
		return "per_task:" + strconv.Itoa(gpus.PerTask.Value)
	case gpus.TasksPerGPU.Given():
		return "single:" + strconv.Itoa(gpus.TasksPerGPU.Value)
	}
	return ""
}
