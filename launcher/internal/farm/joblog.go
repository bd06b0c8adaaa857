// The job log: a row for each attempt, written as it ends and read back by --resume.

package farm

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/options"
)

const (
	logTitle   = "# glaunch job log, version "
	logVersion = "1"
	logHeader  = logTitle + logVersion + "\n" + columnNames + "\n"
	longestRow = 4*maxLine + 1024 // quoting turns a byte into four at most
)

type jobLog struct {
	file    *os.File
	console *console
}

// openJobLog locks the log and makes it ready for new rows. Under --resume it adds the successes to done.
func openJobLog(given options.Farm, done *successes, console *console) (*jobLog, error) {
	file, err := os.OpenFile(given.JobLog, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, logError(given.JobLog, err)
	}
	log := &jobLog{file, console}
	if err := log.prepare(given, done); err != nil {
		_ = file.Close()
		return nil, logError(given.JobLog, err)
	}
	return log, nil
}

func (l *jobLog) prepare(given options.Farm, done *successes) error {
	info, err := l.file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() { // such as /dev/stdout: nothing to lock or to read back
		return l.write(logHeader)
	}
	if err := l.lock(); err != nil {
		return err
	}
	hasRows, err := l.checkHeader()
	switch {
	case err != nil:
		return err
	case hasRows && given.Resume:
		return l.resume(done)
	}
	return l.continueAt(0, logHeader)
}

func (l *jobLog) lock() error {
	err := unix.Flock(int(l.file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return errors.New("another farm is writing it; wait for that one, or name another file")
	}
	if err != nil { // Lustre and DVS can refuse locks, and are where job logs live
		l.console.say(fmt.Sprintf("warning: cannot lock the job log %q (%v); make sure that no other farm uses it", l.file.Name(), err))
	}
	return nil
}

// checkHeader refuses a file that is not a job log, which keeps a slip from overwriting it.
func (l *jobLog) checkHeader() (hasRows bool, err error) {
	const enough = 512
	start, err := io.ReadAll(io.NewSectionReader(l.file, 0, enough))
	if err != nil {
		return false, err
	}
	text := string(trim(start))
	if len(start) < enough && strings.HasPrefix(logHeader, strings.TrimRight(text, "\x00")) { // empty, or cut off by a crash
		return false, nil
	}
	title, _, _ := strings.Cut(text, "\n")
	version, isLog := strings.CutPrefix(strings.TrimSpace(title), logTitle)
	if !isLog {
		return false, fmt.Errorf("it does not start with %q in plain text, so it is left as it is; name another file", logTitle+logVersion)
	}
	if version != logVersion {
		return false, fmt.Errorf("it has version %.20q, and this glaunch reads version %s; name another file", version, logVersion)
	}
	return true, nil
}

// resume reads the rows and cuts off a torn last one. An item whose row is damaged runs again.
func (l *jobLog) resume(done *successes) error {
	reader := bufio.NewReaderSize(l.file, longestRow)
	offset, damaged := int64(0), 0
	for {
		row, err := reader.ReadSlice('\n')
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		sound := readRow(string(trim(row)), done)
		if errors.Is(err, io.EOF) {
			l.warnOfDamage(damaged)
			if sound && len(row) > 0 {
				return l.write("\n")
			}
			return l.continueAt(offset, "")
		}
		if offset += int64(len(row)); !sound {
			damaged++
		}
	}
}

func readRow(row string, done *successes) (sound bool) {
	if row == "" || row == columnNames || row[0] == '#' {
		return true
	}
	item, status, ok := parseRow(row)
	if ok && status == 0 {
		done.add(item)
	}
	return ok
}

func (l *jobLog) warnOfDamage(rows int) {
	if rows > 0 {
		l.console.say(fmt.Sprintf("warning: the job log %q has %s, whose items count as not done", l.file.Name(), plural(rows, "damaged row")))
	}
}

func (l *jobLog) continueAt(offset int64, text string) error {
	if err := l.file.Truncate(offset); err != nil {
		return err
	}
	return l.write(text)
}

func (l *jobLog) write(text string) error {
	_, err := l.file.WriteString(text)
	return err
}

// add makes one unbuffered write, so the row outlives a kill -9 that comes right after it.
func (l *jobLog) add(try attempt) error {
	_, err := l.file.Write(try.row())
	return logError(l.file.Name(), err)
}

func (l *jobLog) close() error { return logError(l.file.Name(), l.file.Close()) }

func logError(path string, err error) error {
	if err == nil {
		return nil
	}
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return fmt.Errorf("cannot use the job log %q: %w", path, err)
}
