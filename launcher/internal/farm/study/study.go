// Package study keeps a farm's job log, and shares the items among all the farms that resume it.
//
// One farm, the keeper, writes the log and the output files that all share. The others write files of their own in the
// log's folder, and a keeper appends those once their farms have ended. So when the last farm has ended, the log is complete.
package study

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/farm/share"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

// Config says which study a farm belongs to.
type Config struct {
	options.Farm
	Title   Title
	Mode    fs.FileMode // the most that the log may allow
	Timing  share.Timing
	Console *text.Console
	// Supervisor starts the process that keeps a stopped farm's items its own. It may be nil.
	Supervisor *process.Supervisor
}

// DefaultTiming gives a dead job's items to the others after 40 seconds.
func DefaultTiming() share.Timing { return share.Timing{Beat: time.Second, Patience: 40} }

// Study is one farm's hold on a job log.
type Study struct {
	Path string // as typed
	// Afresh means that no item has succeeded and no other farm runs, so no earlier output counts.
	Afresh bool
	// Reordered means that the list is not that of the study's first run.
	Reordered bool

	config     Config
	log        string            // resolved
	membership *share.Membership // nil for a device
	known      *knowledge        // used only within the membership's updates
	wake       chan struct{}
	fresh      bool // this farm has made the log
	// changing is held from a change of the state until claims agrees with it.
	changing      sync.Mutex
	stopReleasing func()

	writing sync.Mutex
	file    *os.File // the log, or this farm's part of it
	journal *os.File // nil until AddResult

	mutex  sync.Mutex // is never held during I/O
	shared bool
	size   int64
	claims map[items.ID]int // with their numbers
	room   room
	// unlogged are the items whose output is in the shared file, and whose success is not in the log.
	unlogged map[items.ID]bool
}

func (c *Config) fault(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot use the job log %q: %w", LogPath(c.Farm), text.WithoutPath(err))
}

// sources finds the logs whose rows the study starts from, and refuses those of another command.
func (c *Config) sources(path string) ([]logFile, error) {
	log, err := readLog(path)
	if err != nil {
		return nil, err
	}
	logs := []logFile{log}
	if log.version == "" {
		logs = nil
		if c.Resume && c.Shard.Count > 0 {
			logs = logsOfShards(path)
		}
	}
	for _, log := range logs {
		if c.Resume && !c.SameWork && log.version == version && log.Work != c.Title.Work {
			what := fmt.Sprintf("another command, %.300s", log.Command)
			if log.Command == c.Title.Command {
				what = "another -D, -i or --export"
			}
			return nil, fmt.Errorf("it records %s; name another log for other work, or add --same-work to keep what has succeeded", what)
		}
	}
	return logs, nil
}

// Check refuses what Open would refuse of the log itself, and changes nothing.
func Check(c Config) error {
	if IsDevice(c.JobLog) {
		return nil
	}
	_, err := c.sources(Resolve(LogPath(c.Farm)))
	return c.fault(err)
}

// Open joins the study. The first farm must call Ready before others can join.
func Open(ctx context.Context, c Config) (*Study, error) {
	s := &Study{Path: LogPath(c.Farm), Afresh: true, config: c, known: newKnowledge(), wake: make(chan struct{}, 1), claims: map[items.ID]int{}}
	s.room.weights, s.unlogged = map[items.ID]float64{}, map[items.ID]bool{}
	if IsDevice(s.Path) {
		return s, c.fault(s.openDevice())
	}
	s.log = Resolve(s.Path)
	if _, err := os.Stat(filepath.Dir(s.log)); err != nil {
		return nil, c.fault(err)
	}
	waiting := sync.OnceFunc(func() { c.Console.Notice(fmt.Sprintf("waiting to see whether another job still works on %q", s.Path)) })
	var err error
	s.membership, err = share.Join(ctx, folderOf(s.log), c.Timing, waiting)
	if err != nil {
		return nil, c.fault(err)
	}
	if err := s.enter(); err != nil {
		_ = s.membership.Update(func(state *share.State, self *share.Member) error { // or else it is found dead later
			state.Remove(self.Name)
			return nil
		})
		s.membership.Close()
		return nil, c.fault(err)
	}
	s.stopReleasing = s.keepReleasing()
	if c.Supervisor != nil {
		_ = s.membership.StartProxy(c.Supervisor) // without it, a long stop counts as a kill
	}
	return s, nil
}

func (s *Study) openDevice() (err error) {
	s.file, err = os.OpenFile(s.Path, os.O_RDWR|os.O_APPEND, 0)
	if err == nil {
		_, err = s.file.WriteString(s.config.Title.header())
	}
	return err
}

func (s *Study) enter() error {
	logs, err := s.config.sources(s.log)
	switch {
	case err != nil:
		return err
	case s.membership.First:
		err = s.setUp(logs)
	case !s.config.Resume:
		return errors.New("another farm is writing it; add --resume to share its work, or name another file")
	case len(logs) == 0 || logs[0].path != s.log:
		return errors.New("it has been removed while another farm writes it; wait for that one, or name another file")
	default:
		s.Reordered = logs[0].Order != s.config.Title.Order
		s.file, err = s.createRows()
	}
	if err != nil {
		return err
	}
	s.size, err = s.file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if s.membership.First {
		err = s.known.read(s.log, toTheEnd)
	} else {
		err = s.membership.Update(func(state *share.State, _ *share.Member) error { return cmp.Or(s.follow(state), share.ErrUnchanged) })
	}
	s.Afresh = s.membership.First && s.known.doneNumbers.highest == 0
	if s.known.damaged > 0 {
		s.config.Console.Warning(fmt.Sprintf("the job log %q has %s, whose items count as not done", s.Path, text.Count(s.known.damaged, "damaged row")))
	}
	s.known.joined = true
	return err
}

// setUp is the work of a farm that is alone: it brings the log up to date, or puts it aside.
func (s *Study) setUp(logs []logFile) (err error) {
	c := &s.config
	if len(logs) > 0 && logs[0].path == s.log {
		err = s.collect(func(string) bool { return true })
	}
	if err == nil && len(logs) > 0 && !c.Resume {
		err, logs = s.retire(logs[0]), nil
	}
	if err != nil {
		return err
	}
	s.fresh = len(logs) == 0
	s.sweep()
	title := c.Title
	if len(logs) > 0 && logs[0].version == version {
		title.Order = logs[0].Order
	}
	s.Reordered = title.Order != c.Title.Order
	if len(logs) > 0 && (logs[0].path != s.log || logs[0].version != version || logs[0].header() != title.header()) {
		if err := s.renew(title, logs); err != nil {
			return err
		}
	}
	s.file, err = os.OpenFile(s.log, os.O_RDWR|os.O_CREATE|os.O_APPEND, c.Mode)
	switch {
	case err != nil:
		return err
	case len(logs) > 0:
		return mendLog(s.file)
	}
	if err := s.file.Truncate(0); err != nil {
		return err
	}
	_, err = s.file.WriteString(title.header())
	return err
}

// retire keeps an earlier run's rows out of the way of a farm that starts afresh.
func (s *Study) retire(log logFile) error {
	rows := 0
	if err := log.eachRow(func(string) { rows++ }); err != nil || rows == 0 {
		return err
	}
	aside, err := putAside(log.path)
	if err == nil {
		s.config.Console.Notice(fmt.Sprintf("without --resume all items run; the earlier job log is now %q", filepath.Base(aside)))
	}
	return err
}

func (s *Study) renew(title Title, logs []logFile) error {
	info, err := os.Stat(logs[0].path)
	if err != nil {
		return err
	}
	if err := rewrite(s.log, info.Mode()&s.config.Mode, title, logs); err != nil || logs[0].path == s.log {
		return err
	}
	for _, log := range logs { // or they would come back when the log is removed to start afresh
		if _, err := putAside(log.path); err != nil {
			return err
		}
	}
	return nil
}

// Ready lets other farms join.
func (s *Study) Ready() error {
	if s.membership == nil || !s.membership.First {
		return nil
	}
	return s.config.fault(s.membership.Update(func(state *share.State, self *share.Member) error {
		self.Ready, state.Gone = true, nil
		if s.fresh {
			state.Lost = nil
		}
		return s.publish(self)
	}))
}

// Expelled is closed when other farms may have taken over this one's items, which must then end at once. It is also closed by Close.
func (s *Study) Expelled() <-chan struct{} {
	if s.membership == nil {
		return nil
	}
	return s.membership.Context().Done()
}

// IsShareable is false for a log such as /dev/stdout.
func (s *Study) IsShareable() bool { return s.membership != nil }

// IsShared reports whether other farms were at work a moment ago.
func (s *Study) IsShared() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.shared
}

// Record appends the rows. It is unbuffered, so a row outlives a kill -9 that comes right after it.
// An item that will not run here again is released.
func (s *Study) Record(rows ...items.Row) error {
	var data []byte
	for index := range rows {
		data = rows[index].AppendTo(data)
	}
	if s.membership != nil && s.membership.Context().Err() != nil {
		return s.config.fault(share.ErrExpelled) // the file may have another writer now
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if _, err := s.file.Write(data); err != nil {
		return s.config.fault(err)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.size += int64(len(data))
	for index := range rows {
		if rows[index].Status == 0 || rows[index].Failed || rows[index].Reason == "interrupted" {
			delete(s.claims, rows[index].ID)
		}
		if rows[index].Status == 0 {
			delete(s.unlogged, rows[index].ID)
		}
	}
	return nil
}

// Close leaves the study. If no other farm is its keeper, this one collects the parts of those that have ended.
func (s *Study) Close() error {
	if s.membership == nil {
		return s.config.fault(s.file.Close())
	}
	s.stopReleasing()
	defer s.membership.Close()
	return s.config.fault(cmp.Or(s.file.Close(), s.closeJournal(), s.leave()))
}
