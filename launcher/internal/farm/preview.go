// What --dry-run shows of a farm.

package farm

import (
	"fmt"
	"iter"
	"os"
	"strings"
	"time"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/farm/study"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/text"
)

const (
	shownCommands = 5
	pipePatience  = time.Second
)

// Preview checks a farm as Run would, and changes nothing. It returns the first item's step, and the first commands as lines.
func Preview(config Config) (first *options.Invocation, lines []string, err error) {
	f := newFarm(config)
	defer f.Console.Flush(text.MessageLimit)
	entries, skipped, err := f.firstItems()
	if err != nil {
		return nil, nil, err
	}
	for _, item := range entries {
		found, err := f.catalog.of(item)
		if err != nil {
			return nil, nil, err
		}
		lines = append(lines, fmt.Sprintf("item %d: %s", item.Number, text.CommandLine(f.filler.CommandOf(&found.request, item))))
	}
	if more := f.total - skipped - len(entries); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	if skipped > 0 {
		lines = append(lines, text.Count(skipped, "item")+" done before")
	}
	f.sayWarnings()
	if len(entries) == 0 {
		return config.Invocation, lines, nil
	}
	first, err = f.catalog.template.Fill(f.filler.FillOptions(f.catalog.template.Open, entries[0]))
	return first, lines, err
}

func (f *farm) firstItems() (first []items.Item, skipped int, err error) {
	if isNamedPipe(f.options.List) && !f.options.Table { // whose writer waits for the real run
		return nil, 0, nil
	}
	s, err := f.survey()
	if err != nil {
		return nil, 0, err
	}
	l := s.list
	defer l.Close()
	done := map[items.ID]bool{}
	err = study.EachRow(s.log, func(row items.Row) { done[row.ID] = done[row.ID] || row.Status == 0 })
	if err != nil {
		return nil, 0, err
	}
	entries := inShard(f.entries(s), f.options.Shard)
	if l.Streamed() {
		entries = whileFlowing(entries)
	} else {
		f.total = f.options.Shard.Size(s.total)
	}
	for item, err := range entries {
		switch {
		case err != nil:
			return nil, 0, err
		case done[item.ID]:
			skipped++
		case len(first) < shownCommands:
			first = append(first, item)
		case l.Streamed():
			return first, skipped, nil
		}
	}
	return first, skipped, nil
}

// whileFlowing ends a piped list where its writer pauses.
func whileFlowing(entries iter.Seq2[items.Item, error]) iter.Seq2[items.Item, error] {
	type read struct {
		item items.Item
		err  error
	}
	reads := make(chan read)
	go func() {
		defer close(reads)
		for item, err := range entries {
			reads <- read{item, err} // the process ends soon after its reader does
		}
	}()
	return func(yield func(items.Item, error) bool) {
		for {
			select {
			case next, more := <-reads:
				if !more || !yield(next.item, next.err) {
					return
				}
			case <-time.After(pipePatience):
				return
			}
		}
	}
}

func isNamedPipe(path string) bool {
	info, err := os.Stat(path)
	return path != "-" && err == nil && info.Mode()&os.ModeNamedPipe != 0 && !strings.HasPrefix(path, "/dev/")
}
