package history

// This file copies a job's history from its state folder to the kept folder. A daemon does that, so no step waits for the user's home.

import (
	"bufio"
	"bytes"
	"io"
	"math"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/protocol"
	"glaunch/launcher/internal/sys/process"
)

const (
	// keptSuffix names a link, beside a Local, to the job's kept file.
	keptSuffix = ".kept"
	// JobBytes is the size at which a job's history is set aside, so it has between one and two of these at most.
	JobBytes   = 256 << 20
	batchBytes = 1 << 20

	copyPause    = 200 * time.Millisecond
	endingPause  = 20 * time.Millisecond
	failurePause = 5 * time.Second
	stuckLimit   = 5 * time.Second
	// killMargin is how long before Slurm's SIGKILL, which ends the keeper too, a step that still runs counts as killed.
	killMargin = 500 * time.Millisecond
)

// Current is a step that has started, and has no record of its end.
type Current struct {
	Record
	Key process.StepKey
	// Active is false once its launcher is dead and no task of it is known to run.
	Active bool
}

// Keeper keeps one run's history.
type Keeper struct {
	Local    Local
	Folder   Folder
	Run      Run
	Current  func() []Current
	KillWait time.Duration
	Failed   func(error) // hears why the copy is late

	source  *os.File
	copied  int64          // of source
	noted   map[int]string // the latest line of each current step
	pruned  bool
	flushes atomic.Int64
}

// Keep copies until the job begins to end, and then until no step is active. A home that hangs does not hold the job's end up for long.
func (k *Keeper) Keep(jobEnds <-chan struct{}) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		k.copyUntil(jobEnds)
	}()
	<-jobEnds
	for before := int64(-1); k.flushes.Load() != before; {
		before = k.flushes.Load()
		select {
		case <-done:
			return
		case <-time.After(stuckLimit):
		}
	}
}

func (k *Keeper) copyUntil(jobEnds <-chan struct{}) {
	_ = os.Symlink(k.Folder.Path(k.Run), string(k.Local)+keptSuffix) // an earlier keeper may have made it
	for {
		pause := copyPause
		if err := k.Flush(k.Current()); err != nil {
			k.Failed(err)
			pause = failurePause
		}
		select {
		case <-time.After(pause):
		case <-jobEnds:
			k.finish()
			return
		}
	}
}

// finish records the job's signals for the steps that still run, since Slurm may kill their launchers with the script.
func (k *Keeper) finish() {
	terminated := time.Now()
	killed := terminated.Add(k.KillWait)
	outlived := map[int]bool{}
	for active := true; active; {
		steps := k.Current()
		active = len(steps) < len(k.noted) // a step's record comes a moment after its release
		for index := range steps {
			s := &steps[index]
			active = active || s.Active
			outlived[s.Step] = outlived[s.Step] || s.Active && time.Until(killed) < killMargin
			signal, at := unix.SIGTERM, terminated
			if outlived[s.Step] {
				signal, at = unix.SIGKILL, killed
			}
			s.Ending, s.Status, s.RunSeconds = protocol.JobEnded, 128+int(signal), max(0, at.Sub(s.Started).Seconds())
		}
		if err := k.Flush(steps); err != nil {
			k.Failed(err)
			return
		}
		if active {
			time.Sleep(min(max(endingPause, time.Since(killed)), copyPause))
		}
	}
}

// Flush copies the records that are new, and notes the current steps that have changed.
func (k *Keeper) Flush(steps []Current) error {
	defer k.flushes.Add(1)
	var news []byte
	noted := make(map[int]string, len(steps))
	for index := range steps {
		line := steps[index].line()
		noted[steps[index].Step] = string(line)
		if string(line) != k.noted[steps[index].Step] && !steps[index].Unkept {
			news = append(news, line...)
		}
	}
	if err := k.write(news); err != nil {
		return err
	}
	k.noted = noted
	return k.follow()
}

// follow finishes a file that was set aside or deleted before it goes on to the new one.
func (k *Keeper) follow() error {
	latest, _ := os.Stat(string(k.Local)) // nil until a step has ended
	if k.source == nil {
		k.source, _ = os.Open(string(k.Local) + olderSuffix) // rarely there
	}
	if k.source != nil {
		followed, _ := k.source.Stat()
		err := k.copyRest()
		if err != nil || latest == nil || os.SameFile(followed, latest) {
			return err
		}
		_ = k.source.Close()
	}
	k.source, _ = os.Open(string(k.Local))
	k.copied = 0
	if k.source == nil {
		return nil
	}
	return k.copyRest()
}

// copyRest leaves a line that is still being written for the next time.
func (k *Keeper) copyRest() error {
	input := bufio.NewReader(io.NewSectionReader(k.source, k.copied, math.MaxInt64-k.copied))
	var batch []byte
	for read := k.copied; ; {
		line, atEnd := input.ReadBytes('\n')
		if atEnd == nil {
			read += int64(len(line))
		}
		if atEnd == nil && !bytes.HasSuffix(line, []byte(unkeptEnd)) {
			batch = append(batch, line...)
		}
		if atEnd == nil && len(batch) < batchBytes {
			continue
		}
		if err := k.write(batch); err != nil {
			return err
		}
		k.copied, batch = read, batch[:0]
		if atEnd != nil {
			return nil
		}
	}
}

// write may repeat records after a failure. Readers take each step once.
func (k *Keeper) write(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	if err := k.Folder.create(k.Run); err != nil {
		return err
	}
	path := k.Folder.Path(k.Run)
	if info, err := os.Stat(path); err == nil && info.Size() > JobBytes {
		_ = os.Rename(path, path+olderSuffix) // else it only grows
	}
	_, err := appendLines(path, text, 0o600)
	if !k.pruned {
		k.pruned = true
		k.Folder.prune(time.Now())
	}
	if err != nil {
		return &os.PathError{Op: "write", Path: path, Err: err}
	}
	return nil
}
