package cause

// This file gathers the evidence on a node. A node whose tasks all succeed sends nothing.

import (
	"sync"
	"syscall"
	"time"

	"glaunch/launcher/internal/inspect/probe"
	"glaunch/launcher/internal/node"
	"glaunch/launcher/internal/protocol"
)

// The search for workers begins when a step is no longer short, and slows down as it gets older.
const firstSearch, longestPause = 100 * time.Millisecond, 15 * time.Second

// Of one task: the workers that are watched, and those for which its streams keep more.
const mostWorkers, mostTails = 256, 16

// Node keeps each task's last lines, and sees how it and its workers end.
func Node() node.Plugin { return node.Plugin{Name: name, Prepare: prepare} }

// evidence is a node's one message.
type evidence struct {
	Started   int64 // Unix nanoseconds
	Witnesses []witness
}

type recorder struct {
	*node.Tasks
	started time.Time

	mutex   sync.Mutex
	records map[int]*taskRecord
	search  *time.Timer // nil unless the tasks run
}

func prepare(t *node.Tasks) (*node.Hooks, error) {
	if !t.Settings(name, &struct{}{}) {
		return nil, nil
	}
	r := &recorder{Tasks: t, records: make(map[int]*taskRecord, len(t.Part.Plan.Tasks))}
	for _, task := range t.Part.Plan.Tasks {
		r.records[task.Rank] = &taskRecord{}
	}
	return &node.Hooks{OnStart: r.start, OnOutput: r.keep, OnExit: r.noteExit, OnEnd: r.finish}, nil
}

func (r *recorder) start() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.started, r.search = time.Now(), time.AfterFunc(firstSearch, r.findWorkers)
}

func (r *recorder) keep(rank, descriptor int, data []byte) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	record := r.records[rank]
	record.streams[descriptor-1].write(data, time.Since(r.started), tailBytes*(1+min(len(record.workers), mostTails)))
}

// findWorkers lets a worker that was started again take the place of the one that failed.
func (r *recorder) findWorkers() {
	found := probe.Workers(r.Tracker, r.PIDs())
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.search == nil {
		return
	}
	r.search.Reset(min(max(time.Since(r.started)/4, firstSearch), longestPause))
	for _, seen := range found {
		record := r.records[seen.Task]
		old := record.workers[seen.Rank]
		if old != nil && old.pid == seen.PID || old == nil && len(record.workers) == mostWorkers {
			continue
		}
		w, err := watchWorker(seen.PID, r.noteWorker)
		if err != nil { // the task then speaks for it
			continue
		}
		if old != nil {
			_ = old.handle.Close()
		}
		if record.workers == nil {
			record.workers = map[int]*worker{}
		}
		record.workers[seen.Rank] = w
	}
}

func (r *recorder) noteWorker(w *worker) {
	sent := r.Ending()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if w.check() {
		w.ending.date(time.Since(r.started), sent)
	}
}

func (r *recorder) noteExit(_ *node.Fork, exit *protocol.TaskExit) {
	if exit.Failure() == "" {
		return
	}
	sent := r.Ending()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	record, now := r.records[exit.Rank], time.Since(r.started)
	record.ending = ending{Status: exit.Status, OutOfMemory: exit.OutOfMemory}
	record.ending.date(now, sent)
	for _, w := range record.workers { // a script's end can be heard of before its program's
		if w.check() {
			w.ending.date(now, sent)
		}
	}
}

// date gets the signal that glaunch has sent by now, if any. An end that this signal cannot explain is the process's own.
func (e *ending) date(now time.Duration, sent syscall.Signal) {
	e.At = now
	e.Stopped = sent != 0 && (e.Unknown || e.signal() == syscall.SIGTERM || (sent == syscall.SIGKILL) == (e.signal() == syscall.SIGKILL))
}

func (r *recorder) finish() {
	if witnesses := r.stop(); len(witnesses) > 0 {
		r.Tell(name, &evidence{r.started.UnixNano(), witnesses})
	}
}

func (r *recorder) stop() (witnesses []witness) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.search != nil {
		r.search.Stop()
	}
	r.search = nil
	for task, record := range r.records {
		witnesses = append(witnesses, record.witnesses(task)...)
		for _, w := range record.workers {
			_ = w.handle.Close()
		}
	}
	return witnesses
}
