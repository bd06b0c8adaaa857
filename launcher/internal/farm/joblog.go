// The job log: a row for each attempt, written as it ends and read back by --resume.

package farm

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/text"
)

const (
	logTitle   = "# glaunch job log, version "
	logVersion = "2"
	logHeader  = logTitle + logVersion + "\n" + columnNames + "\n"
	oldHeader  = logTitle + "1\n" + firstColumns + "\n"
)

// jobLog is opened and read first, and changed only by begin.
type jobLog struct {
	path     string
	file     *os.File
	replaced *os.File // a log of version 1, which stays locked for whoever opened it before the swap
	warnings []string
	created  bool
	regular  bool
	version  string // empty when there are no rows to keep
	sound    int64  // the length without a torn last row
	unended  bool   // the last row is whole, but lacks its newline
}

// logPath gives each shard a log of its own, unless the log is something like /dev/stdout.
func logPath(given options.Farm) string {
	if given.Shard.Count == 0 || given.JobLog == "" || isDevicePath(given.JobLog) {
		return given.JobLog
	}
	return given.JobLog + "." + strconv.Itoa(given.Shard.Index)
}

func isDevicePath(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/")
}

// openJobLog locks the log and checks it. Unless done is nil, it adds the successes to that.
func openJobLog(path string, done *itemSet) (l *jobLog, err error) {
	_, missing := os.Lstat(path)
	l = &jobLog{path: path}
	if l.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666); err != nil {
		return nil, l.fault(err)
	}
	if err = l.lock(); err == nil {
		l.created, err = errors.Is(missing, fs.ErrNotExist), l.read(done)
	}
	if err != nil {
		l.abandon()
		return nil, l.fault(err)
	}
	return l, nil
}

// peekJobLog adds a log's successes to done, and changes nothing.
func peekJobLog(path string, done *itemSet) (err error) {
	l := &jobLog{path: path, regular: true}
	if isDevicePath(path) {
		return nil
	}
	if l.file, err = os.Open(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return l.fault(err)
	}
	defer l.abandon()
	return l.fault(l.read(done))
}

func (l *jobLog) lock() error {
	info, err := l.file.Stat()
	if l.regular = err == nil && info.Mode().IsRegular(); !l.regular {
		return err
	}
	err = unix.Flock(int(l.file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return errors.New("another farm is writing it; wait for that one, or name another file")
	}
	if err != nil { // Lustre and DVS can refuse locks, and are where job logs live
		l.warnings = append(l.warnings, fmt.Sprintf("cannot lock the job log %q (%v); make sure that no other farm uses it", l.path, err))
	}
	return nil
}

func (l *jobLog) read(done *itemSet) error {
	if !l.regular {
		return nil
	}
	version, err := l.readVersion()
	if err != nil || version == "" || done == nil {
		return err
	}
	l.version = version
	return l.readRows(done)
}

// readVersion refuses a file that is not a job log, which keeps a slip from overwriting it.
func (l *jobLog) readVersion() (string, error) {
	const enough = 512
	start, err := io.ReadAll(io.NewSectionReader(l.file, 0, enough))
	if err != nil {
		return "", err
	}
	top := tidy(string(start))
	if cut := strings.TrimRight(top, "\x00"); len(start) < enough && (strings.HasPrefix(logHeader, cut) || strings.HasPrefix(oldHeader, cut)) {
		return "", nil // empty, or cut off by a crash
	}
	title, _, _ := strings.Cut(top, "\n")
	version, isLog := strings.CutPrefix(strings.TrimSpace(title), logTitle)
	if !isLog {
		return "", fmt.Errorf("it does not start with %q in plain text, so it is left as it is; name another file", logTitle+logVersion)
	}
	if version != logVersion && version != "1" {
		return "", fmt.Errorf("it has version %.20q, and this glaunch reads versions 1 and %s; name another file", version, logVersion)
	}
	return version, nil
}

func tidy(row string) string { return strings.TrimSpace(strings.TrimPrefix(row, text.ByteOrderMark)) }

// eachRow passes on every row with its newline. The last has none, and may be empty.
func (l *jobLog) eachRow(take func(row string)) error {
	reader := bufio.NewReaderSize(io.NewSectionReader(l.file, 0, math.MaxInt64), 64<<10)
	for {
		row, err := reader.ReadString('\n')
		if take(row); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// readRows counts a damaged row for nothing, so its item runs again.
func (l *jobLog) readRows(done *itemSet) error {
	damaged := 0
	err := l.eachRow(func(row string) {
		item, status, parsed := parseRow(tidy(row))
		if parsed && status == 0 {
			done.add(item)
		}
		sound, ended := parsed || isHeading(tidy(row)), strings.HasSuffix(row, "\n")
		if l.unended = sound && !ended && row != ""; sound || ended {
			l.sound += int64(len(row))
		}
		if ended && !sound {
			damaged++
		}
	})
	if damaged > 0 {
		l.warnings = append(l.warnings, fmt.Sprintf("the job log %q has %s, whose items count as not done", l.path, text.Count(damaged, "damaged row")))
	}
	return err
}

func isHeading(row string) bool {
	return row == "" || row == columnNames || row == firstColumns || row[0] == '#'
}

// begin makes the log ready for new rows.
func (l *jobLog) begin() error {
	if l.regular {
		if err := l.file.Truncate(l.sound); err != nil {
			return l.fault(err)
		}
	}
	switch {
	case l.version == "":
		return l.write([]byte(logHeader))
	case l.version != logVersion:
		return l.fault(l.migrate())
	case l.unended:
		return l.write([]byte("\n"))
	}
	return nil
}

// migrate swaps a log of version 1 for a copy with the new columns, so a crash leaves one or the other whole.
func (l *jobLog) migrate() error {
	path, err := filepath.EvalSymlinks(l.path)
	if err != nil {
		return err
	}
	fresh, err := os.OpenFile(path+".new"+strconv.Itoa(os.Getpid()), os.O_RDWR|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o666)
	if err != nil {
		return fmt.Errorf("it has version 1, and its folder must be writable to bring it to version %s: %w", logVersion, text.WithoutPath(err))
	}
	_ = unix.Flock(int(fresh.Fd()), unix.LOCK_EX|unix.LOCK_NB) // lock has warned if there are no locks
	if err = l.copyRows(fresh); err == nil {
		err = os.Rename(fresh.Name(), path)
	}
	if err != nil {
		_, _ = os.Remove(fresh.Name()), fresh.Close()
		return err
	}
	l.replaced, l.file = l.file, fresh
	return nil
}

func (l *jobLog) copyRows(to *os.File) error {
	if info, err := l.file.Stat(); err == nil {
		_ = to.Chmod(info.Mode()) // some file systems have no modes
	}
	rows := bufio.NewWriter(to)
	_, _ = rows.WriteString(logHeader) // Flush reports any failure
	err := l.eachRow(func(row string) {
		row = tidy(row)
		if _, _, parsed := parseRow(row); parsed {
			_, _ = rows.WriteString(row + unknownCells + "\n")
		} else if row != "" && row != firstColumns && !strings.HasPrefix(row, logTitle) {
			_, _ = rows.WriteString(row + "\n")
		}
	})
	return errors.Join(err, rows.Flush(), to.Sync())
}

// write is unbuffered, so a row outlives a kill -9 that comes right after it.
func (l *jobLog) write(rows []byte) error {
	_, err := l.file.Write(rows)
	return l.fault(err)
}

// abandon leaves things as they were before the log was opened.
func (l *jobLog) abandon() {
	if l.created {
		_ = os.Remove(l.path)
	}
	_ = l.file.Close()
}

func (l *jobLog) close() error {
	if l.replaced != nil {
		_ = l.replaced.Close()
	}
	return l.fault(l.file.Close())
}

func (l *jobLog) fault(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot use the job log %q: %w", l.path, text.WithoutPath(err))
}
