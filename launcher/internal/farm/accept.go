// Accepting the list, the options, the log and the outputs. Nothing is written until all have passed.

package farm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"iter"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/farm/study"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/text"
)

const (
	feedLength = 64      // items between the reader and the backlog
	largeList  = 1 << 20 // bytes
)

// source is an accepted list, and the items of it that are to run.
type source struct {
	list    *items.List
	outputs *outputFiles
	log     study.Config
	total   int // of all shards; 0 for a pipe
	tasks   chan *task
	err     error // why the list ended early, once tasks is closed
}

// accept returns no source if the farm was stopped meanwhile.
func (f *farm) accept() (accepted *source, err error) {
	s, err := f.survey()
	if err != nil {
		return nil, err
	}
	defer func() {
		if accepted == nil {
			s.list.Close()
		}
	}()
	entries, err := f.awaitFirst(s)
	if err != nil || f.starting.Err() != nil {
		return nil, err
	}
	err = f.begin(s)
	if errors.Is(err, context.Canceled) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	shard := f.options.Shard
	if f.log != nil && f.log.Reordered && shard.Count > 1 && f.options.Resume {
		f.catalog.warn("the list has changed since the job log was begun, so the shards' parts no longer hold; this one shares all that is left with the others")
		shard = options.Shard{}
	}
	f.sayWarnings()
	if !s.list.Streamed() {
		f.total = shard.Size(s.total)
	}
	s.tasks = make(chan *task, feedLength)
	go f.feed(s, inShard(entries, shard)) // not waited for: a read from a silent pipe cannot be interrupted
	return s, nil
}

// begin makes the first changes on the disk.
func (f *farm) begin(s *source) (err error) {
	if err := s.outputs.checkWritable(); err != nil {
		return err
	}
	if f.options.JobLog == "" {
		return s.outputs.emptyShared()
	}
	f.log, err = study.Open(f.starting, s.log)
	if err != nil {
		return err
	}
	if err := cmp.Or(s.outputs.emptyShared(), s.outputs.divertSinks(), f.log.Ready()); err != nil {
		_ = f.log.Close() // the first error is the cause
		return err
	}
	return nil
}

func (f *farm) sayWarnings() {
	for _, warning := range f.catalog.warnings {
		f.Console.Warning(warning)
	}
}

// survey checks all that can be checked without a change: the options, the log, and every item of a file.
func (f *farm) survey() (*source, error) {
	l, err := items.OpenList(f.options, &f.filler.Marks, f.Stdin)
	if err != nil {
		return nil, err
	}
	if l.Info().Size() > largeList {
		// The checks keep up to three maps of all items. Those have no pointers, so collecting often costs little.
		defer debug.SetGCPercent(debug.SetGCPercent(25))
	}
	s := &source{list: l, outputs: newOutputFiles(f, l), log: f.describeStudy(l)}
	err = f.checkOptions(s)
	if err == nil && !l.Streamed() {
		err = f.checkItems(s)
	}
	if err != nil {
		l.Close()
	}
	return s, err
}

func (f *farm) describeStudy(l *items.List) study.Config {
	c := study.Config{Farm: f.options, Mode: 0o666, Timing: study.DefaultTiming(), Console: f.Console, Supervisor: f.Supervisor}
	c.Title = study.Title{
		Command: text.CommandLine(f.Invocation.Components[0].Command), Work: items.Hash(strings.Join(f.catalog.template.Work, "\x00")),
		Table: l.Table, Literal: l.Literal, Marks: f.filler.Columns,
	}
	if l.List != "-" && l.Info().Mode().IsRegular() {
		c.Title.List, _ = filepath.Abs(l.List) // without it, glaunchctl shows less
	}
	// An item's ID would let a reader of the log test guesses of its cells.
	if mode := l.Info().Mode(); l.Table && mode&0o004 == 0 {
		c.Mode = 0o600 | mode&0o040 | mode&0o040>>1
	}
	return c
}

func (f *farm) checkOptions(s *source) error {
	if err := s.outputs.checkFixed(); err != nil {
		return err
	}
	f.mixed = len(f.catalog.template.Open) > 0
	if !f.mixed {
		if _, err := f.catalog.of(items.Item{}); err != nil {
			return err
		}
	}
	if !s.list.Table {
		if err := items.RefuseForeignMarks(slices.Concat(f.catalog.template.Texts, f.catalog.template.Open)); err != nil {
			return err
		}
	} else if len(f.filler.Columns) == 0 {
		f.catalog.warn("the command names no column of the table, as {NAME} would")
	}
	if f.options.JobLog == "" {
		return nil
	}
	if err := study.Check(s.log); err != nil {
		return err
	}
	return s.outputs.recallResults(s.log)
}

// checkItems checks the other shards' items too, since outputs can collide across shards.
func (f *farm) checkItems(s *source) error {
	entries, order := s.list.All(), fnv.New64a()
	if len(s.outputs.results) > 0 {
		entries = s.list.Identified()
	}
	for item, err := range entries {
		if err == nil {
			err = f.check(item, s.outputs)
		}
		if err != nil {
			return err
		}
		s.total++
		_, _ = io.WriteString(order, item.Line+"\n")
	}
	s.log.Title.Order, f.mixed = items.ID(order.Sum64()), f.catalog.mixed
	s.outputs.writers, s.outputs.results = nil, nil
	return nil
}

func (f *farm) check(item items.Item, outputs *outputFiles) error {
	if _, err := f.catalog.of(item); err != nil {
		return err
	}
	if err := cmp.Or(outputs.checkItem(item), f.filler.Check(f.guard, item)); err != nil {
		return fmt.Errorf("%s: %w", item.Label(), err)
	}
	return nil
}

// entries yields the items of all shards. Those of a pipe are checked as they come, so a bad one ends it, after those above.
func (f *farm) entries(s *source) iter.Seq2[items.Item, error] {
	all := s.list.All()
	if f.options.JobLog != "" {
		all = s.list.Identified()
	}
	return func(yield func(items.Item, error) bool) {
		for item, err := range all {
			if err == nil && s.list.Streamed() {
				err = f.check(item, s.outputs)
			}
			if !yield(item, err) || err != nil {
				return
			}
		}
	}
}

func inShard(entries iter.Seq2[items.Item, error], shard options.Shard) iter.Seq2[items.Item, error] {
	return func(yield func(items.Item, error) bool) {
		for item, err := range entries {
			if (err != nil || shard.Has(item.Number)) && !yield(item, err) {
				return
			}
		}
	}
}

// awaitFirst waits for a piped list's first item, so that one that is unusable from its start changes nothing.
func (f *farm) awaitFirst(s *source) (all iter.Seq2[items.Item, error], err error) {
	if !s.list.Streamed() {
		return f.entries(s), nil
	}
	next, stop := iter.Pull2(f.entries(s))
	item, err, more := next()
	if err != nil {
		stop()
	}
	return func(yield func(items.Item, error) bool) {
		defer stop()
		for more && yield(item, err) {
			item, err, more = next()
		}
	}, err
}
