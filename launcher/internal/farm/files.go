// The files that -o and -e name: which of them all items share, and which must never be written.

package farm

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/farm/study"
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
)

// outputFiles knows the files of a farm's output.
type outputFiles struct {
	*farm
	request *step.Request // with the marks in it
	guarded []guardedFile
	shared  []sharedFile
	sinks   sinks
	perItem []ownFile
	writers map[items.ID]int      // the item that each name belongs to, by the name's hash
	results map[items.ID]items.ID // likewise, the item that succeeded in an earlier run
}

type guardedFile struct {
	path, role string
	info       os.FileInfo // nil while it is missing
}

type sharedFile struct {
	streams.Target
	ofJob bool // its name has the job's id
}

// sinks are the shared files that the farm writes itself, an item at a time. Each is empty for a stream that has none.
type sinks struct{ stdout, stderr string }

// ownFile is a name that differs from item to item.
type ownFile struct {
	name     streams.Pattern
	dir      string // that a name with a task's rank or node is relative to
	mayClash bool   // two items can make the same of it, and the second would empty it
}

func newOutputFiles(f *farm, l *items.List) *outputFiles {
	o := &outputFiles{farm: f, request: step.NewRequest(f.Invocation), writers: map[items.ID]int{}, results: map[items.ID]items.ID{}}
	if l.Info().Mode().IsRegular() {
		o.guarded = append(o.guarded, guardedFile{l.List, "the list of items", l.Info()})
	}
	if path := study.LogPath(f.options); path != "" && !study.IsDevice(path) {
		info, _ := os.Stat(path)
		o.guarded = append(o.guarded, guardedFile{path, "the job log", info})
	}
	return o
}

func (g *guardedFile) is(path string) bool {
	if g.info == nil {
		return study.Resolve(path) == study.Resolve(g.path)
	}
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, g.info)
}

// checkFixed sorts the outputs, and checks those that are the same for all items.
func (o *outputFiles) checkFixed() error {
	for _, guarded := range o.guarded {
		for name, file := range map[string]*os.File{"standard output": o.Stdout, "standard error": o.Stderr} {
			if info, err := file.Stat(); err == nil && guarded.info != nil && os.SameFile(info, guarded.info) {
				return fmt.Errorf("%s goes to %q, which is %s; send it to another file", name, guarded.path, guarded.role)
			}
		}
	}
	if len(o.guarded) == 2 && o.guarded[0].is(o.guarded[1].path) {
		return fmt.Errorf("the job log %q is the list of items; name another file", o.guarded[1].path)
	}
	for index := range o.request.Components {
		c := &o.request.Components[index]
		if err := o.sort(c, c.Stdout, &o.sinks.stdout); err != nil {
			return err
		}
		if c.Error == "" {
			o.sinks.stderr = o.sinks.stdout
		} else if err := o.sort(c, c.Stderr, &o.sinks.stderr); err != nil {
			return err
		}
	}
	o.catalog.sinks = o.sinks
	return nil
}

// isCommon reports whether all of an item's components have the same outputs.
func (o *outputFiles) isCommon() bool {
	first := &o.request.Components[0]
	return !slices.ContainsFunc(o.request.Components, func(c step.Component) bool { return c.Output != first.Output || c.Error != first.Error })
}

func (o *outputFiles) sort(c *step.Component, route streams.Route, sink *string) error {
	if route.File == nil || route.Rank != streams.EveryRank {
		return nil
	}
	own := ownFile{name: route.File}
	if route.File.PerTask() && o.filler.TypedDir {
		own.dir = c.Dir
	}
	sample := func(text, number, stepID int) string {
		line := fmt.Sprintf("%d/%[1]d", text)
		return o.pathOf(own, items.Item{Number: number, Line: line, Values: slices.Repeat([]string{line}, len(o.filler.Columns))}, stepID)
	}
	path, typed, ofJob := sample(1, 1, 1), cmp.Or(c.Output, c.Error), namesTheJob(route.File)
	byText, byNumber, byStep := path != sample(2, 1, 1), path != sample(1, 2, 1), path != sample(1, 1, 2)
	stepsRecur := o.options.Resume || o.options.Shard.Count > 1 && !ofJob // step ids start again in each job, and in a requeued one
	switch {
	case byText || byNumber || byStep && (c.Append || !stepsRecur):
		own.mayClash = byText && !c.Append && (!byStep || stepsRecur)
		o.perItem = append(o.perItem, own)
		return nil
	case byStep && !ofJob:
		return fmt.Errorf("step ids start again in each job, so %q would be overwritten by another item; put {#} in the name in place of %%s", typed)
	case route.File.PerTask() && !byStep && !c.Append && !stepsRecur:
		return fmt.Errorf("each item would overwrite %q; put {#} in the name, or add --open-mode=append", typed)
	case !route.File.PerTask() && !byStep:
		o.shared = append(o.shared, sharedFile{streams.Target{Path: path, Append: c.Append}, ofJob})
		o.writers[items.Hash(filepath.Clean(path))] = 0
		if o.isCommon() && !study.IsDevice(path) {
			*sink = path
			return o.refuseGuarded(path)
		}
	}
	o.catalog.appends = true
	return o.refuseGuarded(path)
}

func namesTheJob(name streams.Pattern) bool {
	return name.Expand(streams.Names{}) != name.Expand(streams.Names{Job: "1", ArrayIndex: "1", UniqueJob: "1"})
}

func (o *outputFiles) pathOf(own ownFile, item items.Item, stepID int) string {
	path := o.filler.Path(&o.Setting, o.request, own.name, item, stepID)
	if own.dir == "" {
		return path
	}
	return process.Within(o.filler.Fill(own.dir, item), path)
}

// logged is the file that the job log names for an item.
func (o *outputFiles) logged(item items.Item, stepID int) string {
	if len(o.perItem) == 0 {
		return ""
	}
	return filepath.Clean(o.pathOf(o.perItem[0], item, stepID))
}

func (o *outputFiles) refuseGuarded(path string) error {
	for _, guarded := range o.guarded {
		if guarded.is(path) {
			return fmt.Errorf("the output %q is %s; name another file", path, guarded.role)
		}
	}
	return nil
}

// recallResults learns which files hold the results of earlier runs, whose items may have left the list.
// A name with {#} needs no such care, since no two items of a study have the same number.
func (o *outputFiles) recallResults(log study.Config) error {
	if len(o.perItem) == 0 || !o.perItem[0].mayClash || slices.ContainsFunc(o.perItem[0].name, func(p streams.Piece) bool { return strings.Contains(p.Text, "{#}") }) {
		return nil
	}
	return study.EachRow(log, func(row items.Row) {
		if row.Output == "" && !o.options.Table { // as in logs of version 2
			row.Output = o.logged(row.Item, row.StepID)
		}
		if row.Status == 0 {
			o.results[items.Hash(row.Output)] = row.ID
		} else {
			delete(o.results, items.Hash(row.Output))
		}
	})
}

// checkItem looks on the disk only for a name that is in doubt, since a list can have millions.
func (o *outputFiles) checkItem(item items.Item) error {
	for _, own := range o.perItem {
		path := filepath.Clean(o.pathOf(own, item, 0))
		if slices.ContainsFunc(o.guarded, func(g guardedFile) bool { return filepath.Base(g.path) == filepath.Base(path) }) {
			if err := o.refuseGuarded(path); err != nil {
				return err
			}
		}
		if !own.mayClash {
			continue
		}
		name := items.Hash(path)
		if other, taken := o.writers[name]; taken && other != item.Number && !study.IsDevice(path) {
			whose := fmt.Sprint("item ", other)
			if other == 0 {
				whose = "all items"
			}
			return fmt.Errorf("it would overwrite %q, the output of %s; put {#} in the name, or add --open-mode=append", path, whose)
		}
		if other, taken := o.results[name]; taken && other != item.ID && isFile(path) {
			return fmt.Errorf("it would overwrite %q, which the job log has as the result of another item; move that file away, or put {#} in the name", path)
		}
		o.writers[name] = item.Number
	}
	return nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// sharedFiles leaves out FIFOs and devices, which are not to be opened twice or emptied.
func (o *outputFiles) sharedFiles() []sharedFile {
	return slices.DeleteFunc(slices.Clone(o.shared), func(file sharedFile) bool {
		info, err := os.Stat(file.Path)
		return err == nil && !info.Mode().IsRegular() && !info.IsDir()
	})
}

func (o *outputFiles) checkWritable() error {
	for _, file := range o.sharedFiles() {
		if err := streams.WriteFile(streams.Target{Path: file.Path, Append: true}, nil); err != nil {
			return err
		}
	}
	return nil
}

// emptyShared empties the shared files, unless they may hold results that count.
func (o *outputFiles) emptyShared() error {
	for _, file := range o.sharedFiles() {
		ofOtherShards := o.options.Shard.Count > 1 && !o.options.Resume && !file.ofJob
		file.Append = file.Append || ofOtherShards || o.log != nil && !o.log.Afresh
		if err := streams.WriteFile(file.Target, nil); err != nil {
			return err
		}
	}
	return nil
}

// divertSinks keeps two hosts from appending to one file.
func (o *outputFiles) divertSinks() error {
	for _, file := range o.shared {
		if file.ofJob || file.Path != o.sinks.stdout && file.Path != o.sinks.stderr {
			continue
		}
		part, err := o.log.OutputPath(file.Path)
		if err != nil {
			return err
		}
		for _, sink := range [...]*string{&o.sinks.stdout, &o.sinks.stderr} {
			if *sink == file.Path {
				*sink = part
			}
		}
	}
	return nil
}
