// The job log as a file: its title, reading it, and rewriting it.

package study

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/farm/share"
	"glaunch/launcher/internal/options"
	"glaunch/launcher/internal/sys/process"
	"glaunch/launcher/internal/sys/text"
)

const (
	titleStart = "# glaunch job log, version "
	version    = "3"
)

// Title is what the log's first line says of the study.
type Title struct {
	Command string   `json:"command"` // for people
	Work    items.ID `json:"work,string"`
	List    string   `json:"list,omitempty"` // absolute; empty for a pipe
	Table   bool     `json:"table,omitempty"`
	Literal bool     `json:"literal,omitempty"`
	Marks   []string `json:"marks,omitempty"`
	// Order changes with the items or their order. It stays that of the first run.
	Order items.ID `json:"order,string"`
}

func (t Title) header() string {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(t) // it has only strings and numbers
	return titleStart + version + " " + line.String() + items.LogColumns + "\n"
}

// LogPath is the file that a farm logs to. A shard that starts afresh has its own, since it would put the other shards' log aside.
func LogPath(given options.Farm) string {
	if given.Shard.Count == 0 || given.Resume || given.JobLog == "" || IsDevice(given.JobLog) {
		return given.JobLog
	}
	return given.JobLog + "." + strconv.Itoa(given.Shard.Index)
}

// IsDevice reports whether a log is something like /dev/stdout, which is only written.
func IsDevice(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/")
}

// Resolve is where a file is, or where a missing one would be made.
func Resolve(path string) string {
	const mostLinks = 40
	for range mostLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		path = process.Within(filepath.Dir(path), target)
	}
	path, _ = filepath.Abs(path)
	dir, _ := filepath.EvalSymlinks(filepath.Dir(path))
	return filepath.Join(cmp.Or(dir, filepath.Dir(path)), filepath.Base(path))
}

// folderOf is where the farms of a log agree. It is hidden, so that patterns such as run.log* match only logs.
func folderOf(log string) string {
	return filepath.Join(filepath.Dir(log), "."+filepath.Base(log)+".farm")
}

// logFile is a log whose title has been read.
type logFile struct {
	path    string
	version string // empty if the file is missing or empty, or a crash has cut off its title
	Title
}

// readLog refuses a file that is not a job log, which keeps a slip from replacing it.
func readLog(path string) (log logFile, err error) {
	const longestTitle = 16 << 20
	log.path = path
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return log, nil
	} else if err != nil {
		return log, err
	}
	defer file.Close()
	reader, line := bufio.NewReader(io.LimitReader(file, longestTitle)), ""
	for line == "" && err == nil {
		line, err = reader.ReadString('\n')
		line = strings.TrimRight(tidy(line), "\x00")
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return log, err
	}
	rest, isLog := strings.CutPrefix(line, titleStart)
	found, title, _ := strings.Cut(rest, " ")
	switch {
	case err != nil && (strings.HasPrefix(titleStart, line) || isLog && len(found) <= 1 && !strings.Contains(line, "\r")):
		return log, nil
	case !isLog:
		return log, fmt.Errorf("it does not start with %q in plain text, so it is left as it is; name another file", titleStart+version)
	case found != "1" && found != "2" && found != version:
		return log, fmt.Errorf("it has version %.20q, and this glaunch reads versions 1 to %s; name another file", found, version)
	case found == version && json.Unmarshal([]byte(title), &log.Title) != nil:
		return log, errors.New("its first line is damaged, so its command is unknown; restore that line, or name another file")
	}
	log.version = found
	return log, nil
}

func tidy(line string) string { return strings.TrimSpace(strings.TrimPrefix(line, text.ByteOrderMark)) }

func isHeading(line string) bool {
	return line == "" || strings.HasPrefix(line, titleStart) || strings.HasPrefix(items.LogColumns, line)
}

const toTheEnd = math.MaxInt64

// eachLine passes on the tidied lines between two offsets, and returns the offset after the last. It leaves out a torn last row.
// A file that has gone has no lines.
func eachLine(path string, from, to int64, take func(line string)) (next int64, err error) {
	file, err := os.Open(path)
	if share.IsGone(err) {
		return from, nil
	} else if err != nil {
		return from, err
	}
	defer file.Close()
	reader := bufio.NewReaderSize(io.NewSectionReader(file, from, to-from), 64<<10)
	for {
		line, err := reader.ReadString('\n')
		if errors.Is(err, io.EOF) || share.IsGone(err) {
			if _, whole := items.ParseRow(items.Upgrader{}.Upgrade(tidy(line))); whole { // an editor has dropped its newline
				take(tidy(line))
				from += int64(len(line))
			}
			return from, nil
		} else if err != nil {
			return from, err
		}
		take(tidy(line))
		from += int64(len(line))
	}
}

// eachRow passes on all lines but the headings, in today's form.
func (l logFile) eachRow(take func(line string)) error {
	upgrader := items.Upgrader{}
	_, err := eachLine(l.path, 0, toTheEnd, func(line string) {
		if !isHeading(line) {
			take(upgrader.Upgrade(line))
		}
	})
	return err
}

// rewrite replaces the log by one with the title and the rows of the sources, so a crash leaves one or the other whole.
func rewrite(path string, mode fs.FileMode, title Title, sources []logFile) error {
	fresh, err := os.CreateTemp(folderOf(path), "log")
	if err != nil {
		return err
	}
	defer os.Remove(fresh.Name())
	_ = fresh.Chmod(mode) // some file systems have no modes
	rows := bufio.NewWriter(fresh)
	_, _ = rows.WriteString(title.header()) // Flush reports any failure
	for _, source := range sources {
		err = errors.Join(err, source.eachRow(func(line string) { _, _ = rows.WriteString(line + "\n") }))
	}
	if err := errors.Join(err, rows.Flush(), fresh.Sync(), fresh.Close()); err != nil {
		return err
	}
	return os.Rename(fresh.Name(), path)
}

// putAside gives a log the first free name of LOG.old1, LOG.old2 and so on.
func putAside(path string) (aside string, err error) {
	for number := 1; ; number++ {
		aside = path + ".old" + strconv.Itoa(number)
		if _, err := os.Lstat(aside); err != nil {
			return aside, os.Rename(path, aside)
		}
	}
}

// logsOfShards finds the logs LOG.0, LOG.1 and so on.
func logsOfShards(path string) (logs []logFile) {
	entries, _ := os.ReadDir(filepath.Dir(path)) // the log's own error will say more
	for _, entry := range entries {
		index, found := strings.CutPrefix(entry.Name(), filepath.Base(path)+".")
		if _, err := strconv.Atoi(index); !found || err != nil || !entry.Type().IsRegular() {
			continue
		}
		if log, err := readLog(path + "." + index); err == nil && log.version != "" {
			logs = append(logs, log)
		}
	}
	return logs
}
