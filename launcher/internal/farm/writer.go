package farm

// This file prints the items' output and writes the job log, either of which can block, apart from the scheduler.

import (
	"glaunch/launcher/internal/farm/attempt"
	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/sys/mailbox"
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
	for _, line := range d.note {
		output.Note(w.Console, line)
	}
	return w.screen.print(output)
}

// record is for rows that were held back.
func (w *writer) record(rows []items.Row) { w.logging.Post(func() { w.write(rows) }) }

func (w *writer) write(rows []items.Row) {
	if w.log != nil && len(rows) > 0 {
		w.fail(w.log.Record(rows...))
	}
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
