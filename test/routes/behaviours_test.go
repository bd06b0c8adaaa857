package routes

// This file has each behaviour of a step once: a script that uses scripts/lib.bash, and what it prints.

import (
	"slices"

	"glaunch/test/harness"
)

func behaviours() []harness.Case {
	// The job's signals come last, since its SIGTERM also ends the agents.
	return slices.Concat(proofOfRoute(), statuses(), streams(), signals(), endings(), records(), nesting(), jobSignals())
}

func proofOfRoute() []harness.Case {
	return []harness.Case{
		{"route", `
			start_tasks
			parent=$(ps -o ppid= -p "$(head -n 1 pids)" | xargs)
			[[ $parent == "$launcher" ]] && echo forked by the launcher || echo forked by "$(ps -o comm= -p "$parent")"
			echo hosts: "$(for pid in $(<pids); do readlink /proc/$pid/ns/uts; done | sort -u | wc -l)"
			glaunchctl steps --json | jq -r 'if any(.command == ["task"] and (.lease | not)) then "booked" elif any(.lease) then "leased" else . end'
			touch go; ended`, "forked by glaunch\nhosts: 2\nbooked\n0"},
	}
}

func statuses() []harness.Case {
	return []harness.Case{
		{"status-success", `step sh -c 'echo $SLURM_PROCID/$SLURM_NTASKS >>ran'; echo $?; words <ran`, "0\n0/2 1/2"},
		{"status-highest-code", `
			step sh -c 'exit $((7 - 4 * SLURM_PROCID))' 2>err; echo $?
			grep -o 'task 1: Exited with exit code 3' err`, "7\ntask 1: Exited with exit code 3"},
		{"status-signal-beats-code", `step sh -c '[ $SLURM_PROCID = 0 ] && exit 255; kill -HUP $$'; echo $?`, "129"},
		{"status-missing-program", `step no-such-program 2>err; echo $?; grep -q no-such-program err && echo named`, "2\nnamed"},
		{"status-forbidden-program", `touch plain; step ./plain; echo $?`, "13"},
		{"status-others-go-on", `
			step sh -c '[ $SLURM_PROCID = 1 ] || exit 4; until grep -q "task 0" err || [ -n "$GLAUNCH_ITEM" ]; do sleep 0.01; done; echo went on >note' 2>err
			echo $?; cat note`, "4\nwent on"},
		{"status-kill-on-bad-exit", `
			step -K sh -c 'if [ $SLURM_PROCID = 1 ]; then touch up; exec sleep 600; fi; until [ -e up ]; do sleep 0.01; done; exit 4'; echo $?`, "4"},
		{"status-leftovers-are-killed", `step sh -c 'sleep 600 >/dev/null 2>&1 & echo $! >>pids'; echo $?; wc -l <pids`, "0\n2"},
	}
}

func streams() []harness.Case {
	return []harness.Case{
		{"streams-input", `echo fed | step sh -c 'echo "$SLURM_PROCID:$(cat)"' | words`, "0:fed 1:fed"},
		{"streams-input-for-each-task", `echo a >in.0; echo b >in.1; step --input=in.%t sh -c 'echo "$SLURM_PROCID:$(cat)"' | words`, "0:a 1:b"},
		{"streams-labels", `step --label sh -c 'echo out; echo error >&2' 2>err | sort; sort err`, "0: out\n1: out\n0: error\n1: error"},
		{"streams-bytes", `
			head -c 1000000 /dev/urandom >data
			step sh -c '[ $SLURM_PROCID = 0 ] || cat data' | cmp - data && echo unchanged`, "unchanged"},
		{"streams-lines-stay-whole", `step sh -c 'yes $(printf %0500d $SLURM_PROCID) | head -n 2000' | sort | uniq -c | awk '{print $1}'`, "2000\n2000"},
		{"streams-shared-file", `
			echo old >out
			step --output=out sh -c 'echo $SLURM_PROCID; echo e >&2'; words <out
			step --output=out --open-mode=append echo more; words <out`, "0 1 e e\n0 1 e e more more"},
		{"streams-file-for-each-task", `
			step --output=out.%s.%t --error=err.%s.%t sh -c 'echo o$SLURM_PROCID; echo e$SLURM_PROCID >&2'
			cat out.*.0 out.*.1 err.*.0 err.*.1 | xargs`, "o0 o1 e0 e1"},
	}
}

func signals() []harness.Case {
	return []harness.Case{
		{"signal-usr1", `start_tasks; kill -USR1 $launcher; await has_lines 2 signals; touch go; ended`, "0 0:USR1 1:USR1"},
		{"signal-term", `start_tasks; kill -TERM $launcher; ended`, "143 0:TERM 1:TERM"},
		{"signal-hup", `start_tasks; kill -HUP $launcher; ended`, "129 0:HUP 1:HUP"},
		{"signal-quit", `start_tasks; kill -QUIT $launcher; ended`, "137"},
		{"signal-kill", `start_tasks; kill -KILL $launcher; wait $launcher; echo $?`, "137"},
		// A node opens its tasks' input before it forks them, so a FIFO holds rank 1 at its start.
		{"signal-while-a-task-starts", `
			mkfifo in.0 in.1
			step --input=in.%t sleep 600 & launcher=$!
			exec 8>in.0
			kill -USR1 $launcher; sleep 0.1; exec 9<>in.1
			ended`, "138"},
		// A lost SIGTERM would show as the SIGKILL that follows it.
		{"signal-at-any-time-of-the-start", `
			for delay in 0.002 0.004 0.007 0.012 0.03; do
				step sleep 600 & sleep $delay; kill -TERM $!; wait $!; echo $?
			done | sort -u`, "143"},
	}
}

func endings() []harness.Case {
	return []harness.Case{
		{"time-limit", `
			step --time=0:01 sleep 600 2>err; echo $?
			grep -o 'TIME LIMIT' err; recorded sleep '.status, .ending, .time_limit_seconds'`, "143\nTIME LIMIT\n143 timeout 1"},
		{"cancel", `start_tasks; glaunchctl cancel "$(step_id)"; ended; recorded task '.status, .ending'`, "143 0:TERM 1:TERM\n143 cancelled"},
		{"cancel-with-a-signal", `
			start_tasks; glaunchctl cancel --signal USR2 "$(step_id)"
			await has_lines 2 signals; touch go; ended; recorded task '.status, .ending // "none"'`, "0 0:USR2 1:USR2\n0 none"},
		{"cancel-while-waiting", `
			nodes=$([[ $ROUTE == machine ]] && echo 1 || echo 2)
			glaunch -N$nodes -n$nodes sh -c 'touch held; until [ -e go ]; do sleep 0.02; done' & await test -e held
			step touch ran & launcher=$!
			await is_waiting; glaunchctl cancel "$(glaunchctl steps --json | jq '.[] | select(.state == "waiting").step')"
			ended; touch go; wait; ls ran`, "1"},
	}
}

func records() []harness.Case {
	return []harness.Case{
		{"history", `
			step --job-name=named sh -c 'exit 5'
			recorded sh '.name, .command[], .tasks, .status, .ending // "none"'`, "named sh -c exit 5 2 5 none"},
		{"history-of-a-signalled-task", `step sh -c 'kill -USR2 $$'; recorded sh '.status, .ending'`, "140 signal"},
		{"dry-run-starts-nothing", `step --dry-run --output=out touch ran | grep -qi rank && echo shown; ls`, "shown"},
		{"dry-run-names-the-route", `NOTICES=1 step --dry-run true 2>&1 | grep -c srun`, "0"},
		{"dry-run-foretells", `
			step --dry-run=json true | jq -r '.tasks[] | "\(.rank) \(.node) \(.cpus)"' >foretold
			step sh -c 'echo $SLURM_PROCID $SLURMD_NODENAME $GLAUNCH_CPUS' | sort | diff foretold -; wc -l <foretold`, "2"},
	}
}

// nesting starts a step inside a step that holds its nodes. That one runs or is refused, and never waits for its parent.
func nesting() []harness.Case {
	return []harness.Case{
		{"nested-overlap", `step sh -c '[ $SLURM_PROCID = 1 ] || GLAUNCH_HANDOVER= glaunch -Q -N1 -n1 --overlap echo nested'; echo $?`, "nested\n0"},
		{"nested-on-held-cpus", `
			step sh -c '[ $SLURM_PROCID = 1 ] || GLAUNCH_HANDOVER= glaunch -N1 -n1 -w $SLURMD_NODENAME echo nested' 2>err; echo $?
			grep -o -m1 -e --overlap err`, "1\n--overlap"},
		{"nested-hand-over", `
			step sh -c '[ $SLURM_PROCID = 1 ] || GLAUNCH_HANDOVER=always glaunch -N1 -n1 -c1 -w $SLURMD_NODENAME echo nested' 2>err; echo $?
			grep -o -m1 -e --overlap err`, "1\n--overlap"},
	}
}

func jobSignals() []harness.Case {
	return []harness.Case{
		{"job-usr1", `start_tasks; scancel --signal=USR1 $SLURM_JOB_ID; await has_lines 2 signals; touch go; ended`, "0 0:USR1 1:USR1"},
		{"job-term", `start_tasks; scancel --signal=TERM $SLURM_JOB_ID; ended; step echo later`, "143 0:TERM 1:TERM\nlater\nlater"},
	}
}
