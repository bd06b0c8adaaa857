// The job log: a row for each attempt, written as it ends and read back by --resume.

package items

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

// Log is opened and read first, and changed only by Begin.
type Log struct {
	Path     string
	file     *os.File
	replaced *os.File // a log of version 1, which stays locked for whoever opened it before the swap
	Warnings []string
	created  bool
	regular  bool
	version  string // empty when there are no rows to keep
	sound    int64  // the length without a torn last row
	unended  bool   // the last row is whole, but lacks its newline
}

// LogPath gives each shard a log of its own, unless the log is something like /dev/stdout.
func LogPath(given options.Farm) string {
	if given.Shard.Count == 0 || given.JobLog == "" || IsDevicePath(given.JobLog) {
		return given.JobLog
	}
	return given.JobLog + "." + strconv.Itoa(given.Shard.Index)
}

func IsDevicePath(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/")
}

// OpenLog locks the log and checks it. Unless done is nil, it adds the successes to that.
func OpenLog(path string, done *Set) (l *Log, err error) {
	_, missing := os.Lstat(path)
	l = &Log{Path: path}
	if l.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666); err != nil {
		return nil, l.fault(err)
	}
	err = l.lock()
	if err == nil {
		l.created, err = errors.Is(missing, fs.ErrNotExist), l.read(done)
	}
	if err != nil {
		l.Abandon()
		return nil, l.fault(err)
	}
	return l, nil
}

// PeekLog adds a log's successes to done, and changes nothing.
func PeekLog(path string, done *Set) (err error) {
	l := &Log{Path: path, regular: true}
	if IsDevicePath(path) {
		return nil
	}
	l.file, err = os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return l.fault(err)
	}
	defer l.Abandon()
	return l.fault(l.read(done))
}

func (l *Log) lock() error {
	info, err := l.file.Stat()
	l.regular = err == nil && info.Mode().IsRegular()
	if !l.regular {
		return err
	}
	err = unix.Flock(int(l.file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return errors.New("another farm is writing it; wait for that one, or name another file")
	}
	if err != nil { // Lustre and DVS can refuse locks, and are where job logs live
		l.Warnings = append(l.Warnings, fmt.Sprintf("cannot lock the job log %q (%v); make sure that no other farm uses it", l.Path, err))
	}
	return nil
}

func (l *Log) read(done *Set) error {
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
func (l *Log) readVersion() (string, error) {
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
func (l *Log) eachRow(take func(row string)) error {
	reader := bufio.NewReaderSize(io.NewSectionReader(l.file, 0, math.MaxInt64), 64<<10)
	for {
		row, err := reader.ReadString('\n')
		take(row)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// readRows counts a damaged row for nothing, so its item runs again.
func (l *Log) readRows(done *Set) error {
	damaged := 0
	err := l.eachRow(func(row string) {
		item, status, parsed := parseRow(tidy(row))
		if parsed && status == 0 {
			done.Add(item)
		}
		sound, ended := parsed || isHeading(tidy(row)), strings.HasSuffix(row, "\n")
		l.unended = sound && !ended && row != ""
		if sound || ended {
			l.sound += int64(len(row))
		}
		if ended && !sound {
			damaged++
		}
	})
	if damaged > 0 {
		l.Warnings = append(l.Warnings, fmt.Sprintf("the job log %q has %s, whose items count as not done", l.Path, text.Count(damaged, "damaged row")))
	}
	return err
}

func isHeading(row string) bool {
	return row == "" || row == columnNames || row == firstColumns || row[0] == '#'
}

// Begin makes the log ready for new rows.
func (l *Log) Begin() error {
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
func (l *Log) migrate() error {
	path, err := filepath.EvalSymlinks(l.Path)
	if err != nil {
		return err
	}
	fresh, err := os.OpenFile(path+".new"+strconv.Itoa(os.Getpid()), os.O_RDWR|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o666)
	if err != nil {
		return fmt.Errorf("it has version 1, and its folder must be writable to bring it to version %s: %w", logVersion, text.WithoutPath(err))
	}
	_ = unix.Flock(int(fresh.Fd()), unix.LOCK_EX|unix.LOCK_NB) // lock has warned if there are no locks
	err = l.copyRows(fresh)
	if err == nil {
		err = os.Rename(fresh.Name(), path)
	}
	if err != nil {
		_, _ = os.Remove(fresh.Name()), fresh.Close()
		return err
	}
	l.replaced, l.file = l.file, fresh
	return nil
}

func (l *Log) copyRows(to *os.File) error {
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

// Record appends the rows. It is unbuffered, so a row outlives a kill -9 that comes right after it.
func (l *Log) Record(rows ...Row) error {
	var data []byte
	for index := range rows {
		data = rows[index].appendTo(data)
	}
	return l.write(data)
}

func (l *Log) write(rows []byte) error {
	_, err := l.file.Write(rows)
	return l.fault(err)
}

// Abandon leaves things as they were before the log was opened.
func (l *Log) Abandon() {
	if l.created {
		_ = os.Remove(l.Path)
	}
	_ = l.file.Close()
}

func (l *Log) Close() error {
	if l.replaced != nil {
		_ = l.replaced.Close()
	}
	return l.fault(l.file.Close())
}

func (l *Log) fault(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot use the job log %q: %w", l.Path, text.WithoutPath(err))
}
