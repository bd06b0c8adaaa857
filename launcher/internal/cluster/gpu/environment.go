// Reading the variables that say which GPUs a caller has.

package gpu

import (
	"slices"
	"strconv"
	"strings"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

const (
	cudaVariable      = "CUDA_VISIBLE_DEVICES"
	rocrVariable      = "ROCR_VISIBLE_DEVICES"
	hipVariable       = "HIP_VISIBLE_DEVICES"
	levelZeroVariable = "ZE_AFFINITY_MASK"
)

// Environment is what a caller's variables say about GPUs.
type Environment struct {
	cuda, rocr, hip, levelZero list
	inPCIOrder                 bool // CUDA counts as NVML does, not fastest first
	composite                  bool // Level Zero counts cards, not tiles
	inJob                      bool
	jobIDs, stepIDs            []int // Slurm's node-wide indexes, rising
}

// list is one visibility variable. Unset, it shows every GPU; set and empty, none.
type list struct {
	set    bool
	tokens []string
}

// ReadEnvironment reads a caller's variables.
func ReadEnvironment(getenv func(string) (string, bool)) Environment {
	getenv = withoutPlaceholders(getenv)
	order, _ := getenv("CUDA_DEVICE_ORDER")
	job, _ := getenv("SLURM_JOB_ID")
	mask, _ := getenv(levelZeroVariable)
	hierarchy, _ := getenv("ZE_FLAT_DEVICE_HIERARCHY")
	composite := hierarchy == "COMPOSITE"
	return Environment{
		cuda:       readList(getenv(cudaVariable)),
		rocr:       readList(getenv(rocrVariable)),
		hip:        readList(getenv(hipVariable)),
		levelZero:  readMask(mask, composite),
		composite:  composite,
		inPCIOrder: order == "PCI_BUS_ID",
		inJob:      job != "",
		jobIDs:     readSlurmIDs(getenv("SLURM_JOB_GPUS")),
		stepIDs:    readSlurmIDs(getenv("SLURM_STEP_GPUS")),
	}
}

// readList ends the list at the first token that can name no GPU, such as -1 or NoDevFiles, as the runtimes do.
func readList(value string, set bool) list {
	var tokens []string
	for token := range strings.SplitSeq(value, ",") {
		token = strings.TrimSpace(token)
		if index, ok := indexOf(token); ok {
			token = strconv.Itoa(index)
		} else if !isName(token) {
			break
		}
		if len(tokens) > MaxDevices {
			break
		}
		if !slices.Contains(tokens, token) {
			tokens = append(tokens, token)
		}
	}
	return list{set, tokens}
}

func isName(token string) bool {
	return len(token) > len("GPU-") && (strings.HasPrefix(token, "GPU-") || strings.HasPrefix(token, "MIG-"))
}

// readSlurmIDs gives nothing for other forms than indexes, which leaves the tokens to speak for themselves.
func readSlurmIDs(value string, _ bool) []int {
	ids, err := idset.Parse(value)
	if err != nil || ids.Empty() {
		return nil
	}
	return ids.IDs()
}

func (env Environment) anySet() bool {
	return env.cuda.set || env.rocr.set || env.hip.set || env.levelZero.set
}

// namesSome reports whether the caller was told of a GPU.
func (env Environment) namesSome() bool {
	named := len(env.cuda.tokens) + len(env.rocr.tokens) + len(env.hip.tokens) + len(env.levelZero.tokens)
	return named > 0 || !env.anySet() && len(env.granted()) > 0
}

// hidesAll reports whether the caller has no GPU, whatever the machine holds.
func (env Environment) hidesAll() bool { return !env.namesSome() && (env.cuda.set || env.inJob) }

// granted prefers the step's list, since on other nodes the job's describes the first node.
func (env Environment) granted() []int {
	if len(env.stepIDs) > 0 {
		return env.stepIDs
	}
	return env.jobIDs
}

// likelyVendor is for machines that show no hardware. Slurm may set every vendor's variable.
func (env Environment) likelyVendor() topology.Vendor {
	switch {
	case len(env.cuda.tokens) > 0:
		return topology.NVIDIA
	case len(env.rocr.tokens)+len(env.hip.tokens) > 0:
		return topology.AMD
	case len(env.levelZero.tokens) > 0:
		return topology.Intel
	default:
		return topology.NVIDIA
	}
}

func variableOf(vendor topology.Vendor) string {
	switch vendor {
	case topology.AMD:
		return rocrVariable
	case topology.Intel:
		return levelZeroVariable
	default:
		return cudaVariable
	}
}

func (env Environment) listFor(vendor topology.Vendor) list {
	switch vendor {
	case topology.AMD:
		return env.amdList()
	case topology.Intel:
		return env.levelZero
	default:
		return env.cuda
	}
}

// amdList folds AMD's two filters into one list of ROCR tokens. HIP's indexes count what ROCR left,
// except that Slurm repeats the same list in both: ROCR 2,3 with HIP 1 is GPU 3, with HIP 2,3 both.
func (env Environment) amdList() list {
	second := env.hip
	if !second.set {
		second = env.cuda
	}
	if !env.rocr.set {
		return second
	}
	if !second.set || slices.Equal(second.tokens, env.rocr.tokens) {
		return env.rocr
	}
	left := list{set: true}
	for _, token := range second.tokens {
		if index, ok := indexOf(token); ok && index < len(env.rocr.tokens) {
			left.tokens = append(left.tokens, env.rocr.tokens[index])
		} else if slices.Contains(env.rocr.tokens, token) {
			left.tokens = append(left.tokens, token)
		}
	}
	return left
}
