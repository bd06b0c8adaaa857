package routes

// This file says where a route truly differs, and why.

const nothingToTest = "(nothing to test)"

type difference struct{ behaviour, routes, want, why string }

func differences() []difference {
	return []difference{
		{"route", "machine rehearsal", "forked by the launcher\nhosts: 1\nbooked\n0", "there are no agents"},
		{"route", "srun", "forked by slurmstepd\nhosts: 2\nbooked\n0", "Slurm starts the tasks, and glaunch books what they use"},
		{"route", "booked-item", "forked by glaunch\nhosts: 1\nbooked\n0", "the item is asked for on one node, as a leased one has to be"},
		{"route", "leased-item", "forked by glaunch\nhosts: 1\nleased\n0", "the ledger has the lease in the item's place"},
		{"streams-input", "booked-item leased-item", "0: 1:", "items get no standard input"},
		{"status-kill-on-bad-exit", "srun", "143", "the real srun returns the status of the tasks that it ended"},
		{"status-leftovers-are-killed", "srun", nothingToTest, "without cgroups, Slurm does not find a task's orphans"},
		{"signal-usr1", "booked-item leased-item", "75 0:USR1 1:USR1", "an item may have stopped early at the signal, so it is not done"},
		{"job-usr1", "booked-item leased-item", "75 0:USR1 1:USR1", "an item may have stopped early at the signal, so it is not done"},
		{"signal-quit", "booked-item leased-item", "131", "a farm's status names the signal that stopped it"},
		{"streams-input-for-each-task", "srun", nothingToTest, "in the lab the real srun hangs on this, also without glaunch"},
		{"signal-while-a-task-starts", "srun", nothingToTest, "it needs an input for each task"},
		{"time-limit", "srun", nothingToTest, "the real srun's shortest limit is a minute"},
		{"cancel-while-waiting", "leased-item", nothingToTest, "an item that waits for a lease is not yet a step"},
		{"dry-run-foretells", "srun", nothingToTest, "Slurm picks the CPUs"},
		{"dry-run-names-the-route", "srun", "1", "it says who would start the tasks"},
		{"nested-hand-over", "machine rehearsal ssh", "1", "there is no real srun to hand the step to"},
		{"job-usr1", "machine rehearsal ssh", nothingToTest, "there is no Slurm job to signal"},
		{"job-term", "machine rehearsal ssh", nothingToTest, "there is no Slurm job to signal"},
	}
}
