// What --dry-run shows of a farm.

package farm

import (
	"fmt"
	"iter"
	"os"
	"strings"
	"time"

	"glaunch/launcher/internal/farm/items"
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
	first, err = f.catalog.template.Fill(f.filler.FillAll(f.catalog.template.Open, entries[0]))
	return first, lines, err
}

func (f *farm) firstItems() (first []items.Item, skipped int, err error) {
	if isNamedPipe(f.options.List) && !f.options.Table { // whose writer waits for the real run
		return nil, 0, nil
	}
	l, _, err := f.survey()
	if err != nil {
		return nil, 0, err
	}
	defer l.Close()
	done := items.NewSet(f.filler.Numbered)
	if f.options.Resume {
		if err := items.PeekLog(items.LogPath(f.options), done); err != nil {
			return nil, 0, err
		}
	}
	entries := l.All()
	if l.Streamed() {
		entries = whileFlowing(entries)
	}
	for item, err := range entries {
		switch {
		case err != nil:
			return nil, 0, err
		case done.Take(item):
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
