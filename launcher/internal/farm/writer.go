package farm

// This file prints the items' output and writes the job log, either of which can block, apart from the scheduler.

import (
	"cmp"
	"slices"

	"glaunch/launcher/internal/farm/attempt"
	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/sys/mailbox"
	"glaunch/launcher/internal/sys/streams"
)

type writer struct {
	*farm
	printing *mailbox.Mailbox
	logging  *mailbox.Mailbox // apart, so that a reader who blocks holds up no earlier item's row
}

// delivery is an ended attempt on its way out. The scheduler leaves the run alone meanwhile.
type delivery struct {
	*run
	note []string
	row  *items.Row // if it is logged at once
	err  error
}

func (d *delivery) isEmpty() bool {
	return d.note == nil && d.row == nil && (d.Output == nil || d.Output.IsEmpty())
}

func (w *writer) deliver(deliveries []delivery) {
	if len(deliveries) == 0 {
		return
	}
	w.printing.Post(func() {
		var rows []items.Row
		for index := range deliveries {
			d := &deliveries[index]
			d.err = w.print(d)
			if d.err == nil && d.row != nil {
				rows = append(rows, *d.row)
			}
		}
		w.write(rows)
		w.events.Post(func() { w.scheduler.onDelivered(deliveries) })
	})
}

func (w *writer) print(d *delivery) error {
	output := d.Output
	if output == nil {
		output = attempt.NewOutput(1)
	}
	defer output.Reset()
	switch d.result {
	case putBack:
		return nil
	case excused, retried:
		output.Stdout.Reset() // a reader of the results must not get the item twice
	}
	if err := w.fillSinks(d, output); err != nil {
		return err
	}
	for _, line := range d.note {
		output.Note(w.Console, line)
	}
	return w.screen.print(output)
}

// fillSinks moves an item's output to the shared files. The -o file gets nothing of an item that will run again, now or under --resume.
func (w *writer) fillSinks(d *delivery, output *attempt.Output) error {
	sinks := w.outputs.sinks
	counts := d.result == succeeded || w.log == nil && (d.result == failed || d.result == interrupted)
	if sinks.stdout != "" && !counts {
		defer output.Stdout.Reset()
		if err := w.screen.printAside(&output.Stdout); err != nil {
			return err
		}
		if sinks.stderr == sinks.stdout {
			return nil
		}
		sinks.stdout = ""
	}
	if sinks.stdout != "" && w.log != nil && w.log.IsShareable() {
		results := []*streams.Spool{&output.Stdout}
		if sinks.stderr == sinks.stdout {
			results = append(results, &output.Stderr)
		}
		if err := w.addResult(sinks.stdout, d.Item.ID, results); err != nil {
			return err
		}
	}
	return cmp.Or(moveTo(sinks.stdout, &output.Stdout), moveTo(sinks.stderr, &output.Stderr))
}

func (w *writer) addResult(path string, id items.ID, results []*streams.Spool) error {
	results = slices.DeleteFunc(results, (*streams.Spool).Empty)
	if len(results) == 0 {
		return nil
	}
	err := w.log.AddResult(path, id, results...)
	for _, held := range results {
		held.Reset()
	}
	return err
}

// moveTo closes the file each time, which NFS takes as the moment to store what the item's row will vouch for.
func moveTo(path string, held *streams.Spool) error {
	if path == "" || held.Empty() {
		return nil
	}
	defer held.Reset()
	file, err := streams.Create(streams.Target{Path: path, Append: true})
	if err != nil {
		return err
	}
	return cmp.Or(held.CopyTo(file), file.Close())
}

// record is for rows that were held back.
func (w *writer) record(rows []items.Row) { w.logging.Post(func() { w.write(rows) }) }

func (w *writer) write(rows []items.Row) {
	if w.log == nil || len(rows) == 0 {
		return
	}
	for index := range rows {
		rows[index].Output = w.outputs.logged(rows[index].Item, rows[index].StepID)
	}
	w.fail(w.log.Record(rows...))
}

// flush waits for those rows.
func (w *writer) flush() {
	written := make(chan struct{})
	w.logging.Post(func() { close(written) })
	select {
	case <-written:
	case <-w.closed:
	}
}
