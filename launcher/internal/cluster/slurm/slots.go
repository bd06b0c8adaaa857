package slurm

// TasksPerNode returns the tasks that the job asked for on each of its nodes, or 0 where it does not say.
func (e Env) TasksPerNode(nodes int) []int { return expandCounts(e.Get("SLURM_TASKS_PER_NODE"), nodes) }
