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
	"glaunch/launcher/internal/step"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/streams"
)

// outputFiles knows the files of a farm's output.
type outputFiles struct {
	*farm
	request *step.Request // with the marks in it
	guarded []guardedFile
	shared  []streams.Target
	perItem []streams.Pattern
	seen    *items.Set // the names so far, where two items can have the same
}

type guardedFile struct {
	path, role string
	info       os.FileInfo // nil while it is missing
}

func newOutputFiles(f *farm, l *items.List) *outputFiles {
	o := &outputFiles{farm: f, request: step.NewRequest(f.Invocation)}
	if l.Info().Mode().IsRegular() {
		o.guarded = append(o.guarded, guardedFile{l.List, "the list of items", l.Info()})
	}
	if path := items.LogPath(f.options); path != "" && !items.IsDevicePath(path) {
		info, _ := os.Stat(path)
		o.guarded = append(o.guarded, guardedFile{path, "the job log", info})
	}
	return o
}

func (g *guardedFile) is(path string) bool {
	if g.info == nil {
		return resolved(path) == resolved(g.path)
	}
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, g.info)
}

// resolved is where a missing file would be made.
func resolved(path string) string {
	if target, err := os.Readlink(path); err == nil {
		path = process.Within(filepath.Dir(path), target)
	}
	path, _ = filepath.Abs(path)
	dir, _ := filepath.EvalSymlinks(filepath.Dir(path))
	return filepath.Join(cmp.Or(dir, filepath.Dir(path)), filepath.Base(path))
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
		if err := o.sort(c, c.Stdout); err != nil {
			return err
		}
		if c.Error != "" {
			if err := o.sort(c, c.Stderr); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *outputFiles) sort(c *step.Component, route streams.Route) error {
	if route.File == nil || route.Rank != streams.EveryRank {
		return nil
	}
	first, second := sample(&o.filler.Marks, 1), sample(&o.filler.Marks, 2)
	path := o.path(route.File, first, 1)
	if path != o.path(route.File, second, 2) {
		o.perItem = append(o.perItem, route.File)
		if !c.Append && !route.File.PerTask() && (o.filler.Table || hasCut(c.Output+c.Error)) && o.path(route.File, first, 1) == o.path(route.File, first, 2) {
			o.seen = items.NewSet(false)
		}
		return nil
	}
	keep := c.Append || o.options.Resume || o.options.Shard.Count > 1 && !namesTheJob(route.File)
	switch ownFolder := o.filler.TypedDir && o.filler.Fill(c.Dir, first) != o.filler.Fill(c.Dir, second) && !filepath.IsAbs(path); {
	case route.File.PerTask() && ownFolder:
		return nil
	case route.File.PerTask() && !keep:
		return fmt.Errorf("each item would overwrite %q; put {#} in the name, or add --open-mode=append", cmp.Or(c.Output, c.Error))
	case !route.File.PerTask():
		o.shared = append(o.shared, streams.Target{Path: path, Append: keep})
	}
	o.catalog.appends = true
	return o.refuseGuarded(path)
}

// sample is an item that differs in every mark from that of another number.
func sample(m *items.Marks, number int) items.Item {
	line := fmt.Sprintf("%d/%[1]d", number)
	return items.Item{Number: number, Line: line, Values: slices.Repeat([]string{line}, len(m.Columns))}
}

func namesTheJob(name streams.Pattern) bool {
	return name.Expand(streams.Names{}) != name.Expand(streams.Names{Job: "1", ArrayIndex: "1", UniqueJob: "1"})
}

func (o *outputFiles) path(name streams.Pattern, item items.Item, stepID int) string {
	return o.filler.Path(&o.Setting, o.request, name, item, stepID)
}

func (o *outputFiles) refuseGuarded(path string) error {
	for _, guarded := range o.guarded {
		if guarded.is(path) {
			return fmt.Errorf("the output %q is %s; name another file", path, guarded.role)
		}
	}
	return nil
}

// checkItem looks on the disk only for a name that ends like a guarded one, since a list can have millions.
func (o *outputFiles) checkItem(item items.Item) error {
	for index, name := range o.perItem {
		path := o.path(name, item, 0)
		if slices.ContainsFunc(o.guarded, func(g guardedFile) bool { return filepath.Base(g.path) == filepath.Base(path) }) {
			if err := o.refuseGuarded(path); err != nil {
				return fmt.Errorf("%s: %w", item.Label(), err)
			}
		}
		if o.seen == nil || index > 0 || o.catalog.appends {
			continue
		}
		if o.seen.Take(items.Item{Line: path}) {
			o.catalog.warn(fmt.Sprintf("%s overwrites %q, the output of an earlier item; put {#} in the name, or add --open-mode=append", item.Label(), path))
			o.seen = nil
		} else {
			o.seen.Add(items.Item{Line: path})
		}
	}
	return nil
}

// begin empties the shared files and the log, but only once all of them have proved writable. A FIFO is left to the items.
func (o *outputFiles) begin(log *items.Log) error {
	files := slices.DeleteFunc(o.shared, func(file streams.Target) bool {
		info, err := os.Stat(file.Path)
		return err == nil && !info.Mode().IsRegular() && !info.IsDir()
	})
	for _, file := range files {
		if err := streams.WriteFile(streams.Target{Path: file.Path, Append: true}, nil); err != nil {
			return err
		}
	}
	if log != nil {
		if err := log.Begin(); err != nil {
			return err
		}
	}
	for _, file := range files {
		if err := streams.WriteFile(file, nil); err != nil {
			return err
		}
	}
	return nil
}

// hasCut tells whether items that differ can fill a text alike.
func hasCut(text string) bool { return strings.Contains(text, "{:") }
