// Accepting the list, the options, the log and the outputs. Nothing is written until all have passed.

package farm

import (
	"fmt"
	"iter"
	"sync"

	"glaunch/launcher/internal/farm/items"
)

const feedLength = 64 // items between the reader and the backlog

// source is an accepted list, and the items of it that are to run.
type source struct {
	list  *items.List
	tasks chan *task // nil for one that has succeeded before
	err   error      // why the list ended early, once tasks is closed
}

// accept returns no source if the farm was stopped meanwhile.
func (f *farm) accept() (accepted *source, err error) {
	l, outputs, err := f.survey()
	if err != nil {
		return nil, err
	}
	var done *items.Set
	defer func() {
		if accepted == nil {
			l.Close()
		}
		if accepted == nil && f.log != nil {
			f.log.Abandon()
		}
	}()
	if f.options.Resume {
		done = items.NewSet(f.filler.Numbered)
	}
	if f.options.JobLog != "" {
		if f.log, err = items.OpenLog(items.LogPath(f.options), done); err != nil {
			return nil, err
		}
		f.catalog.warn(f.log.Warnings...)
	}
	entries, err := f.awaitFirst(l.All())
	if err != nil || f.starting.Err() != nil {
		return nil, err
	}
	if err := outputs.begin(f.log); err != nil {
		return nil, err
	}
	f.sayWarnings()
	accepted = &source{list: l, tasks: make(chan *task, feedLength)}
	go f.feed(entries, outputs, done, accepted) // not waited for: a read from a silent pipe cannot be interrupted
	return accepted, nil
}

func (f *farm) sayWarnings() {
	for _, warning := range f.catalog.warnings {
		f.Console.Warning(warning)
	}
}

// survey checks all that can be checked without a change: every item of a file, and the options.
func (f *farm) survey() (l *items.List, outputs *outputFiles, err error) {
	if l, err = items.OpenList(f.options, &f.filler.Marks, f.Stdin); err != nil {
		return nil, nil, err
	}
	outputs = newOutputFiles(f, l)
	if err = f.surveyItems(l, outputs); err != nil {
		l.Close()
	}
	return l, outputs, err
}

func (f *farm) surveyItems(l *items.List, outputs *outputFiles) error {
	if err := outputs.checkFixed(); err != nil {
		return err
	}
	f.mixed = len(f.catalog.template.Open) > 0
	if !f.mixed {
		if _, err := f.catalog.of(items.Item{}); err != nil {
			return err
		}
	}
	if !l.Table {
		f.catalog.warn(items.ForeignMarks(f.catalog.template.Texts)...)
	} else if len(f.filler.Columns) == 0 {
		f.catalog.warn(fmt.Sprintf("the command names no column of the table, such as {%s}", l.FirstColumn()))
	}
	if l.Streamed() {
		return nil
	}
	total, warnOnce := 0, sync.Once{}
	for item, err := range l.All() {
		if err == nil {
			_, err = f.check(item, outputs)
		}
		if err != nil {
			return err
		}
		if doubt := l.Doubt(item); doubt != "" {
			warnOnce.Do(func() { f.catalog.warn(fmt.Sprintf("line %d of %s %s", item.Row, l.Name(), doubt)) })
		}
		total++
	}
	f.total, f.mixed = total, len(f.catalog.shapes) > 1
	return nil
}

func (f *farm) check(item items.Item, outputs *outputFiles) (*task, error) {
	found, err := f.catalog.of(item)
	if err == nil {
		err = outputs.checkItem(item)
	}
	return &task{Item: item, variant: found}, err
}

// awaitFirst waits for a piped list's first item, so that one that is unusable from its start changes nothing.
func (f *farm) awaitFirst(entries iter.Seq2[items.Item, error]) (all iter.Seq2[items.Item, error], err error) {
	next, stop := iter.Pull2(entries)
	item, err, more := next()
	if more && err == nil {
		_, err = f.catalog.of(item)
	}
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

// feed passes on the items that have yet to succeed. A piped list's bad item ends it, after those above.
func (f *farm) feed(entries iter.Seq2[items.Item, error], outputs *outputFiles, done *items.Set, to *source) {
	defer close(to.tasks)
	watchClock := sync.OnceFunc(f.watchClock)
	for item, err := range entries {
		var t *task
		switch {
		case err != nil:
		case to.list.Streamed():
			t, err = f.check(item, outputs)
		default:
			t = &task{Item: item}
			t.variant, err = f.catalog.of(item)
		}
		if err != nil {
			to.err = err
			return
		}
		if doneBefore := done != nil && done.Take(item); doneBefore {
			t = nil
		} else if t.request.TimeLimit > 0 {
			watchClock()
		}
		select {
		case to.tasks <- t:
		case <-f.starting.Done():
			return
		}
	}
}
