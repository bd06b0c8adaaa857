package file

// This file writes the steps' records, and has them kept beyond the job.

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"time"

	"glaunch/launcher/internal/ledger"
	"glaunch/launcher/internal/ledger/history"
	"glaunch/launcher/internal/ledger/queue"
	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/statedir"
)

// Outside a job the history never ends, so it is cut to between one and two of these.
const machineHistoryBytes = 2 << 20

func (f *Ledger) localHistory() history.Local { return history.Local(f.dir.Path(statedir.History)) }

// History implements ledger.Inspector.
func (f *Ledger) History() (history.Files, error) {
	f.reapBriefly(context.Background(), f.reapHolders)
	if err := f.dir.Restore(); err != nil {
		return nil, err
	}
	return f.localHistory().Open()
}

// Remember implements ledger.Lessor. Where the state folder is gone for good, the job's history is too, and History says so.
func (f *Ledger) Remember(records []ledger.Record, historyFile string) (err error) {
	if len(records) == 0 {
		return nil
	}
	for index := range records {
		records[index].Unkept = historyFile == history.Off
	}
	if isUsersFile(historyFile) {
		err = history.Append(historyFile, records...)
	}
	if gone := f.dir.Restore(); gone != nil {
		return err
	}
	limit := int64(history.JobBytes)
	if f.dir.Scope() == statedir.Machine {
		limit = machineHistoryBytes
	}
	return errors.Join(f.localHistory().Append(limit, records...), err)
}

func isUsersFile(historyFile string) bool { return historyFile != "" && historyFile != history.Off }

func (f *Ledger) startRecords(stepID int) (records []ledger.Record, historyFile string) {
	_ = f.transact(context.Background(), func(q *queue.Queue, _ func() error) error { // the step's own calls report a broken ledger
		records, historyFile = q.StartRecords(f.token, stepID)
		return nil
	})
	return records, historyFile
}

// noteStart tells only the user's file. The keeper learns of a start from the ledger, at no cost to the step.
func (f *Ledger) noteStart(stepID int) {
	if records, historyFile := f.startRecords(stepID); isUsersFile(historyFile) {
		_ = history.Append(historyFile, records...) // the record of its end reports a failure
	}
}

// Keep has a Slurm job's history copied to the user's folder. It is for the daemon on the ledger's host, and returns after jobEnds.
func (f *Ledger) Keep(run protocol.Keeping, killWait time.Duration, jobEnds <-chan struct{}, failed func(error)) {
	submitted, _ := strconv.ParseInt(run.Submitted, 10, 64) // 0 if unknown
	keeper := history.Keeper{
		Local: f.localHistory(), Folder: history.Folder(run.Folder), KillWait: killWait, Failed: failed, Current: f.watchSteps(jobEnds),
		Run: history.Run{Cluster: run.Cluster, Job: run.Leader, Submitted: submitted, Restarts: run.Restarts, ArrayTask: run.ArrayTask},
	}
	if keeper.Folder != "" {
		keeper.Keep(jobEnds)
	}
}

// watchSteps leaves the lock alone while the ledger does not change. Once the job ends, it looks for the tasks of dead launchers too.
func (f *Ledger) watchSteps(jobEnds <-chan struct{}) func() []history.Current {
	var steps []history.Current
	var read time.Time
	return func() []history.Current {
		select {
		case <-jobEnds:
			steps, _ = query(f, (*queue.Queue).Current) // what was noted before stands
			markLiveTasks(steps)
		default:
			if info, err := os.Stat(f.dir.Path(statedir.Ledger)); err != nil || info.ModTime().After(read.Add(-time.Second)) {
				read = time.Now()
				steps, _ = query(f, (*queue.Queue).Current)
			}
		}
		return steps
	}
}

// markLiveTasks sees only this host's.
func markLiveTasks(steps []history.Current) {
	if !slices.ContainsFunc(steps, func(s history.Current) bool { return !s.Active }) {
		return
	}
	live := map[process.StepKey]bool{}
	found, _ := process.Scan(func(process.StepKey, int) bool { return true }) // without /proc there are none
	for _, member := range found {
		live[member.Step] = true
	}
	for index := range steps {
		steps[index].Active = steps[index].Active || live[steps[index].Key]
	}
}
