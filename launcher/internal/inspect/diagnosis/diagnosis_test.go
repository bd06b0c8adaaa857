package diagnosis

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"glaunch/engine/idset"
	"glaunch/launcher/internal/inspect/probe"
)

// surveyOf has 100 healthy ranks a node, which change can make ill.
func surveyOf(count int, change func(*Rank)) *Survey {
	survey := &Survey{Steps: []Step{{ID: 3, Tasks: count}}}
	for number := range count {
		rank := Rank{CPUPercent: float64(95 + number%6), Rank: probe.Rank{
			Task: number, Number: number, Node: fmt.Sprint("n", 1+number/100), PID: 1000 + number, State: probe.Running,
			MemoryKB: int64(500+number%30) << 10, Threads: 3, CPUs: idset.Of(number % 100), Programs: []probe.Program{{Name: "app", Role: "app", PID: 1000 + number}},
		}}
		change(&rank)
		survey.Ranks = append(survey.Ranks, rank)
	}
	return survey
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestTenThousandRanksFoldAndOutliersStandOut(t *testing.T) {
	survey := surveyOf(10000, func(rank *Rank) {
		switch rank.Number {
		case 0:
			rank.MemoryKB = 30 << 20
		case 4242:
			rank.State, rank.CPUPercent = probe.DiskWait, 0
		}
	})
	survey.Ranks = survey.Ranks[:9999]
	expect(t, survey.Table(), `STEP  RANKS                    NODES     PID   STATE      CPU      MEMORY     THREADS  CPUS    GPUS
3     1-4241,4243-9998 (9997)  n[1-100]  -     running    95-100%  500M-529M  3        1 each  -
3     0                        n1        1000  running    95%      30.0G      3        0       -     <- more memory
3     4242                     n43       5242  disk-wait  0%       512M       3        42      -     <- disk-wait, less CPU
step 3: rank 9999 ended, or not started yet
`)
}

func TestFoldingLosesNoRankAndAlwaysFitsAScreen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		wild := rapid.IntRange(0, 400)
		survey := surveyOf(rapid.IntRange(1, 300).Draw(t, "ranks"), func(rank *Rank) {
			rank.CPUPercent, rank.Threads, rank.State = float64(wild.Draw(t, "cpu")), wild.Draw(t, "threads"), probe.State(wild.Draw(t, "state")%4)
		})
		rows := unfold(fold(survey.Ranks))
		if !slices.EqualFunc(rows, survey.Ranks, func(row row, rank Rank) bool { return row.ranks[0].Number == rank.Number }) {
			t.Fatal("the rows differ from the ranks")
		}
		if table := survey.Table(); strings.Count(table, "\n") > 20 {
			t.Fatal(table)
		}
	})
}

// stack reads frames as FUNCTION@MODULE or FUNCTION@MODULE@SOURCE, outermost first.
func stack(frames string) []probe.Stack {
	return []probe.Stack{{Frames: each(strings.Fields(frames), func(frame string) probe.Frame {
		parts := append(strings.Split(frame, "@"), "")
		return probe.Frame{Function: parts[0], Module: parts[1], Source: parts[2], Python: parts[1] == ""}
	})}}
}

func TestRanksThatSpinInOneMPICallAreInOnePlace(t *testing.T) {
	insides := []string{"opal_progress@libopen-pal.so", "opal_progress@libopen-pal.so sched_yield@libc.so.6", "@mca_btl_vader.so"}
	survey := surveyOf(300, func(rank *Rank) {
		rank.Programs[0].Stacks = stack("_start@app main@app@a.c:20 PMPI_Barrier@libmpi.so.40 " + insides[rank.Number%3])
		if rank.Number == 107 {
			rank.Programs[0].Stacks = stack("_start@app main@app@a.c:19 mpi_setup@app@a.c:7 sleep@libc.so.6@sleep.c:55 clock_nanosleep@libc.so.6")
		}
	})
	expect(t, survey.Stacks(survey.Places(Essential)), `step 3: 300 ranks in 2 places

rank 107 on n2: app, pid 1107   <- look here first
    sleep      libc.so.6
    mpi_setup  a.c:7
    main       a.c:19

299 ranks (0-106,108-299) on n[1-3]: app
    MPI_Barrier  libmpi.so.40
    main         a.c:20
`)
	if places := survey.Places(Whole); len(places) != 4 {
		t.Errorf("whole stacks gave %d places", len(places))
	}
}

func TestWhichRanksAreSuspected(t *testing.T) {
	const waits = "main@app@a.c:9 MPI_Recv@libmpi.so"
	for want, stacks := range map[string][]string{
		"1 place, []":     {waits, waits},
		"2 places, [1]":   {waits, "main@app@a.c:5 solve@app"},
		"2 places, [2]":   {waits, waits, "main@app@a.c:10 MPI_Recv@libmpi.so"},
		"2 places, [0]":   {"main@app solve@app@a.c:1", "main@app other@app@a.c:2", "main@app other@app@a.c:3"},
		"2 places, [3]":   {"f@@a.py:1", "f@@a.py:1", "f@@a.py:1", "f@@a.py:2"},
		"2 places, []":    {"main@app one@app", "main@app other@app"},
		"3 places, [0 3]": {"main@app one@app", waits, waits, "ended"},
		"3 places, [3]":   {"late", waits, waits, "main@app one@app"},
	} {
		survey := surveyOf(len(stacks), func(rank *Rank) {
			if rank.Programs[0].Stacks = []probe.Stack{{Late: true}}; strings.Contains(stacks[rank.Number], "@") {
				rank.Programs[0].Stacks = stack(stacks[rank.Number])
			}
		})
		survey.Ranks = slices.DeleteFunc(survey.Ranks, func(rank Rank) bool { return stacks[rank.Number] == "ended" })
		places, suspects := survey.Places(Essential), []int{}
		for _, place := range places {
			if place.Suspect {
				suspects = append(suspects, place.Ranks...)
			}
		}
		if got := fmt.Sprint(len(places), " places, ", suspects); got != strings.Replace(want, "place,", "places,", 1) {
			t.Errorf("%q gave %s, want %s", stacks, got, want)
		}
	}
}

func TestANodeThatDoesNotAnswerHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		survey := Measure(func(node string, _ probe.Request) (probe.Reply, error) {
			switch node {
			case "n2":
				<-t.Context().Done()
			case "n3", "n4":
				return probe.Reply{}, errors.New("no agent")
			}
			age := time.Since(start)
			return probe.Reply{Ranks: []probe.Rank{{Node: node, Seen: age, CPUTime: time.Hour + age/2}}}, nil
		}, []Step{{Tasks: 4, Nodes: []string{"n1", "n2", "n3", "n4"}}}, probe.Request{})
		if len(survey.Ranks) != 1 || survey.Ranks[0].CPUPercent != 50 || survey.Unanswered != 3 || strings.Contains(survey.Table(), "ended") {
			t.Errorf("got %+v", survey)
		}
		expect(t, strings.Join(survey.Notes, "\n"), "n2: no answer, so the ranks there are missing: it took longer than 10s\n"+
			"n[3-4]: no answer, so the ranks there are missing: no agent")
	})
}

func TestAFarmsItemsAreComparedWithEachOther(t *testing.T) {
	var items []Step
	for id := 15; id <= 20; id++ {
		items = append(items, Step{ID: id, Tasks: 2, Nodes: []string{"n1"}, Item: true})
	}
	survey := Look(func(string, probe.Request) (reply probe.Reply, _ error) {
		for slot := range 6 {
			reply.Ranks = append(reply.Ranks, probe.Rank{Step: 5 - slot, Node: "n1", PID: slot, State: probe.State(slot / 5), Threads: 1})
		}
		return reply, nil
	}, items, probe.Request{})
	expect(t, survey.Table(), `STEP   RANKS  NODES  PID  STATE     CPU  MEMORY  THREADS  CPUS  GPUS
16-20  0 (5)  n1     -    sleeping  0%   -       1        -     -
15     0      n1     5    running   0%   -       1        -     -     <- running
`)
}

// healthyRun is four busy ranks on four cores for 10 seconds.
func healthyRun() *Run {
	run := &Run{Name: "step 7.0", Elapsed: 10 * time.Second, Nodes: []NodeRun{{Name: "n1"}}}
	run.Nodes[0].Profile = probe.Profile{Cores: 4, Samples: 10, Span: 10 * time.Second, Busy: 38 * time.Second}
	for rank := range 4 {
		run.Nodes[0].Profile.Ranks = append(run.Nodes[0].Profile.Ranks, probe.RankProfile{Rank: rank, Bound: idset.Of(rank)})
		run.Exits = append(run.Exits, Exit{Rank: rank, Node: "n1", CPUTime: time.Duration(8000+500*rank) * time.Millisecond, PeakMemoryKB: int64(400-100*rank) << 10})
	}
	return run
}

func TestAReportNamesTheExtremes(t *testing.T) {
	run := healthyRun()
	run.Exits = []Exit{run.Exits[2], run.Exits[0], run.Exits[3], run.Exits[1]}
	expect(t, Report(run), `report on step 7.0: 4 ranks on n1 for 10.00s
             LEAST                 MEDIAN  MOST                  TOTAL
CPU time     8.00s (rank 0 on n1)  9.00s   9.50s (rank 3 on n1)  35.00s
peak memory  100M (rank 3 on n1)   300M    400M (rank 0 on n1)   1000M
`)
}

func TestEachWasteGetsItsFindingAndNoOther(t *testing.T) {
	for want, change := range map[string]func(*Run, *probe.Profile){
		"": func(r *Run, p *probe.Profile) { // passing moments, a crowded machine, and a GPU that works now and then
			p.Ranks[0].StraySamples, p.Ranks[1].CrowdedSamples, p.Ranks[1].Crowded = 1, 3, 3*time.Second
			p.GPUs = []probe.GPUProfile{{ID: "0", Samples: 9, BusySamples: 1}, {ID: "unmeasured"}}
			for index := range r.Exits {
				r.Exits[index].CPUTime /= 5
			}
		},
		"more busy threads than CPUs: rank 1 on n1 ran 4 busy threads on 1 CPU (1)": func(_ *Run, p *probe.Profile) {
			p.Ranks[1].CrowdedSamples, p.Ranks[1].Crowded, p.Ranks[1].Crowd = 9, 9*time.Second, probe.Crowd{CPUs: idset.Of(1), Threads: 4, Own: 4}
		},
		"cores stayed idle: the step held 8 cores on n1, and kept 3.8 busy on average": func(_ *Run, p *probe.Profile) { p.Cores = 8 },
		"GPUs stayed idle: 1 of the step's 2 never showed any work (GPU 1 on n1)": func(_ *Run, p *probe.Profile) {
			p.Cores, p.GPUs = 32, []probe.GPUProfile{{ID: "0", Samples: 9, BusySamples: 9}, {ID: "1", Samples: 9}}
		},
		"one rank did most of the work: rank 3 on n1 used 9.50s of CPU time (100% of the step's), and no other more than 0.00s": func(r *Run, p *probe.Profile) {
			r.Exits[0].CPUTime, r.Exits[1].CPUTime, r.Exits[2].CPUTime, p.Busy = 0, 0, 0, 10*time.Second
		},
		"a rank left its binding: rank 2 on n1 was bound to CPUs 2, but moved threads to CPUs 0-1,3": func(_ *Run, p *probe.Profile) {
			p.Ranks[2].StraySamples, p.Ranks[2].Strayed = 9, idset.Range(0, 3)
		},
	} {
		run := healthyRun()
		change(run, &run.Nodes[0].Profile)
		expect(t, strings.Join(each(run.findings(), func(f finding) string { return f.what }), "\n"), want)
	}
}

func suspectsOf(places []Place) string {
	var ranks []int
	for _, place := range where(places, func(p Place) bool { return p.Suspect }) {
		ranks = append(ranks, place.Ranks...)
	}
	slices.Sort(ranks)
	return fmt.Sprint(ranks)
}

func TestAHelperNeitherHidesAWorkerNorIsSuspected(t *testing.T) {
	// A rank's processes are ROLE:FUNCTION, in the node's order. A role with a slash is forked.
	for name, c := range map[string]struct {
		ranks []string
		want  string
	}{
		"a large logger on one rank":   {[]string{"log:send app:wait", "app:wait", "app:read"}, "[2]"},
		"loggers on all ranks":         {[]string{"app:wait log:send", "app:wait log:idle", "app:wait log:idle"}, "[]"},
		"the program that calls MPI":   {[]string{"run:poll app:MPI_Recv", "run:sleep app:MPI_Recv", "run:sleep app:read"}, "[2]"},
		"a launcher's workers":         {[]string{"app:wait app:wait run:poll", "app:read app:wait run:sleep", "app:wait app:wait run:sleep"}, "[1]"},
		"a pool":                       {[]string{"app:join app/:idle app/:idle", "app:join app/:idle app/:read"}, "[1]"},
		"loaders of a rank that hangs": {[]string{"app:wait app/:idle app/:read", "app:wait app/:idle app/:idle", "app:save app/:idle app/:idle"}, "[2]"},
	} {
		survey := surveyOf(len(c.ranks), func(rank *Rank) {
			rank.Programs = nil
			for pid, process := range strings.Fields(c.ranks[rank.Number]) {
				role, function, _ := strings.Cut(process, ":")
				rank.Programs = append(rank.Programs, probe.Program{Name: role, Role: role, PID: pid, Forked: strings.Contains(role, "/"), Stacks: stack(function + "@app")})
			}
		})
		if got := suspectsOf(survey.Places(Essential)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// sampled returns the suspects among ranks that are at work by chance, each with its own.
func sampled(t *testing.T, seed uint64, samples int, waiting string, chances ...float64) (suspects string) {
	random := rand.New(rand.NewPCG(seed, 0))
	synctest.Test(t, func(*testing.T) {
		_, places := Sample(func() *Survey {
			return surveyOf(len(chances), func(rank *Rank) {
				rank.Programs[0].Stacks = stack(waiting)
				if random.Float64() < chances[rank.Number] {
					rank.Programs[0].Stacks = stack("main@app solve@app")
					rank.Programs[0].Stacks[0].Timer = true
				}
			})
		}, samples, Essential)
		suspects = suspectsOf(places)
	})
	return suspects
}

func TestSamplesFindTheSlowRanksAndSpareABalancedProgram(t *testing.T) {
	for _, waiting := range []string{"main@app MPI_Barrier@libmpi.so", "main@app barrier@app"} {
		falseAlarms := 0
		for seed := range uint64(100) {
			if got := sampled(t, seed, 20, waiting, 0.2, 0.2, 1, 0.2, 0.2, 0.2); got != "[2]" {
				t.Errorf("seed %d: one slow rank gave %s", seed, got)
			}
			if got := sampled(t, seed, 20, waiting, 0.1, 0.1, 1, 1); got != "[2 3]" {
				t.Errorf("seed %d: one slow node of two gave %s", seed, got)
			}
			if sampled(t, seed, 2+int(seed%30), waiting, slices.Repeat([]float64{float64(seed%11) / 10}, 2+int(seed%7))...) != "[]" {
				falseAlarms++
			}
		}
		if falseAlarms > 1 {
			t.Errorf("%d of 100 balanced programs had a suspect", falseAlarms)
		}
		if got := sampled(t, 0, 20, waiting, 0, 1, 1, 1); got != "[]" {
			t.Errorf("workers with a master that waits gave %s", got)
		}
	}
}

func TestAReportCountsWorkersInPlaceOfTheirTasks(t *testing.T) {
	run := healthyRun()
	run.Nodes[0].Profile.Ranks[3].Workers = []probe.WorkerProfile{{Rank: 6, CPUTime: time.Second, PeakMemoryKB: 1 << 20}, {Rank: 7, CPUTime: 9 * time.Second}}
	if got := Report(run); !strings.Contains(got, "5 ranks") || !strings.Contains(got, "1.00s (rank 6 on n1)") || !strings.Contains(got, "1024M (rank 6 on n1)") {
		t.Error(got)
	}
}
