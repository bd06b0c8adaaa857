package options

import (
	"iter"
	"strings"
)

// The keywords that options take, for their help, the manual, completion and suggestions.
const (
	cpuBindWords = `auto	an even share of whole cores for each task, beside its GPUs; sets OMP_*
threads	each task's own hardware threads
cores	the cores that those threads are on
sockets	the sockets that they are on
ldoms	the NUMA nodes that they are on
none	all of the step's CPUs
map_cpu:LIST	one CPU a task, by local rank; ID*N repeats an entry
mask_cpu:LIST	one hexadecimal mask of CPUs a task
rank_ldom	the NUMA node numbered as the local rank
map_ldom:LIST	one NUMA node a task
mask_ldom:LIST	one hexadecimal mask of NUMA nodes a task
one_thread	with another mode: one thread of each core
verbose	with another mode: print each task's binding
quiet	undo verbose`

	memBindWords = `none	leave memory to the kernel
local	the NUMA nodes of the task's CPUs
rank	the NUMA node numbered as the local rank
map_mem:LIST	one NUMA node a task, by local rank; ID*N repeats an entry
mask_mem:LIST	one hexadecimal mask of NUMA nodes a task
prefer	with another mode: prefer the first node, but allow others
verbose	with another mode: print each task's binding
quiet	undo verbose`

	gpuBindWords = `none	all of the step's GPUs on the node
closest	the GPUs next to the task's CPUs
single:N	one GPU, shared by at most N tasks
per_task:N	N GPUs of its own, nearest first
map_gpu:LIST	one GPU a task, counted among the step's on the node; also map:
mask_gpu:LIST	one hexadecimal mask of those GPUs a task; also mask:
verbose	before another mode: print each task's GPUs`

	distributionWords = `block	consecutive ranks together: on a node, or after a colon on a socket
cyclic	ranks in turn: to nodes, or after a colon to sockets
fcyclic	after a colon: each task's CPUs in turn to sockets
plane=N	N ranks at a time to each node
arbitrary	rank i on entry i of -w or SLURM_HOSTFILE
pack	after a comma: fill nodes before using more
nopack	after a comma: spread out, whatever the site's default`

	hintWords = `nomultithread	one thread of each core
multithread	every thread of each core
compute_bound	count one thread a core, and bind to cores
memory_bound	the same as compute_bound, for a step`

	gresWords = `gpu:N	N GPUs on each node
gpu:TYPE:N	N GPUs of that GRES type, or else of that model
none	no GPUs, whatever the job has`

	gresFlagWords = `enforce-binding	use only cores next to the step's GPUs
disable-binding	allow any core, which is the default
allow-task-sharing	let tasks reach each other's GPUs, as they always can
one-task-per-sharing	no effect on a step
multiple-tasks-per-sharing	no effect on a step`

	exclusiveWords = `user	no other user's jobs on the nodes
mcs	no other category's jobs on the nodes
topo	no other jobs on the switch
allocation	no other jobs on the nodes`

	openModeWords = `truncate	empty it first, which is the default for a step of one component
append	add to its end`

	limitWords = `ALL	every limit below
NONE	no limit
AS	address space
CORE	size of core files
CPU	CPU time
DATA	data segment
FSIZE	size of files
MEMLOCK	locked memory
NOFILE	open files
NPROC	processes
RSS	resident memory
STACK	stack`

	mpiWords = `pmi2	PMI-1 and PMI-2, for MPICH and its relatives
pmix	PMIx, for Open MPI; also pmix_vN and pspmix
none	neither
list	show what is on offer`

	dryRunWords = `picture	each node's sockets, cores and GPUs, which is the default
table	one line a task
json	the same for programs
svg	the picture as an image`
)

// keywords yields each of the option's words with its meaning.
func (o *option) keywords() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for line := range strings.Lines(o.words) {
			word, meaning, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
			if !yield(word, meaning) {
				return
			}
		}
	}
}

// stems lists the words as they are typed, up to any placeholder: "map_cpu:" for "map_cpu:LIST".
func (o *option) stems() []string {
	var stems []string
	for word := range o.keywords() {
		if at := strings.IndexAny(word, ":="); at >= 0 {
			word = word[:at+1]
		}
		if len(stems) == 0 || stems[len(stems)-1] != word {
			stems = append(stems, word)
		}
	}
	return stems
}
