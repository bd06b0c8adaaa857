// The files of farms that are not the keeper, and their way into the shared files.

package study

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/farm/items"
	"glaunch/launcher/internal/farm/share"
	"glaunch/launcher/internal/sys/streams"
)

const (
	rowsSuffix   = ".rows"
	outputSuffix = ".output" // its first line names the file that it is a part of
)

func rowsOf(log, member string) string { return filepath.Join(folderOf(log), member+rowsSuffix) }

// createPart makes this farm's part of the log or of an output file.
func (s *Study) createPart(whole string) (*os.File, error) {
	const flags = os.O_RDWR | os.O_CREATE | os.O_APPEND
	if whole == s.log {
		info, err := os.Stat(s.log)
		if err != nil {
			return nil, err
		}
		return os.OpenFile(rowsOf(s.log, s.membership.Name), flags, info.Mode()&s.config.Mode)
	}
	name := fmt.Sprintf("%s.%x%s", s.membership.Name, items.Hash(whole), outputSuffix)
	file, err := os.OpenFile(filepath.Join(folderOf(s.log), name), flags, 0o600)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || info.Size() > 0 { // -o and -e spell one file differently
		return file, err
	}
	_, err = fmt.Fprintf(file, "%q\n", whole)
	return file, err
}

// OutputPath tells where this farm is to append what belongs in an output file that all the study's farms name.
// That must be closed before the study is.
func (s *Study) OutputPath(shared string) (string, error) {
	if s.membership == nil || s.membership.First || IsDevice(shared) {
		return shared, nil
	}
	file, err := s.createPart(Resolve(shared))
	if err != nil {
		return "", s.config.fault(err)
	}
	return file.Name(), s.config.fault(file.Close())
}

// leave removes this farm from the state. One that ends meanwhile makes that change fail, so nobody's part is left behind.
func (s *Study) leave() error {
	var collected []string
	for left := false; !left; {
		var gone []string
		err := s.membership.Update(func(state *share.State, self *share.Member) error {
			state.Gone = slices.DeleteFunc(state.Gone, func(name string) bool { return slices.Contains(collected, name) })
			gone = slices.Clone(state.Gone)
			if !s.membership.First && !slices.Contains(collected, self.Name) {
				gone = append(gone, self.Name)
			}
			otherKeeper := state.Keeper != self.Name && state.Member(state.Keeper) != nil
			left = otherKeeper || len(gone) == 0
			if !left {
				// From now on, others read both the log and this farm's part to their ends.
				state.Keeper, self.Size, self.Claims = self.Name, toTheEnd, nil
				return nil
			}
			state.Remove(self.Name)
			if !otherKeeper {
				state.Gone = nil
			}
			return nil
		})
		if err == nil && !left {
			err = s.collect(func(member string) bool { return slices.Contains(gone, member) })
		}
		if err != nil {
			return err
		}
		collected = append(collected, gone...)
	}
	return nil
}

// collect appends the chosen members' parts to the files that they belong to, and deletes them.
func (s *Study) collect(chosen func(member string) bool) error {
	entries, err := os.ReadDir(folderOf(s.log))
	for _, entry := range entries {
		member, _, _ := strings.Cut(entry.Name(), ".")
		path := filepath.Join(folderOf(s.log), entry.Name())
		switch {
		case err != nil || !chosen(member):
		case strings.HasSuffix(path, rowsSuffix):
			err = s.collectRows(path)
		case strings.HasSuffix(path, outputSuffix):
			err = collectOutput(path)
		}
	}
	return err
}

func (s *Study) collectRows(part string) error {
	log, err := os.OpenFile(s.log, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer log.Close()
	if err := mendLog(log); err != nil {
		return err
	}
	rows := bufio.NewWriter(log)
	_, err = eachLine(part, 0, toTheEnd, func(line string) { _, _ = rows.WriteString(line + "\n") }) // Flush reports any failure
	if err := errors.Join(err, rows.Flush(), log.Sync()); err != nil {
		return err
	}
	return os.Remove(part)
}

// collectOutput leaves another user's part to that user, since it could name any file.
func collectOutput(path string) error {
	part, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW, 0)
	if errors.Is(err, os.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	defer part.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(part.Fd()), &stat); err != nil || int(stat.Uid) != os.Geteuid() {
		return err
	}
	reader := bufio.NewReader(part)
	first, _ := reader.ReadString('\n')
	name, err := strconv.Unquote(strings.TrimSpace(first))
	if err != nil { // its farm died before it wrote anything
		return os.Remove(path)
	}
	whole, err := streams.Create(streams.Target{Path: name, Append: true})
	if err != nil {
		return err
	}
	_, err = io.Copy(whole, reader)
	if err := errors.Join(err, whole.Close()); err != nil {
		return fmt.Errorf("%q has yet to be added to %q: %s", path, name, err.Error())
	}
	return os.Remove(path)
}

// sweep deletes what dead farms have left in the folder. Parts are left only if their log was removed to start afresh.
func (s *Study) sweep() {
	entries, _ := os.ReadDir(folderOf(s.log))
	for _, entry := range entries {
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), s.membership.Name) && (s.fresh || !strings.HasSuffix(entry.Name(), outputSuffix)) {
			_ = os.Remove(filepath.Join(folderOf(s.log), entry.Name())) // the next farm tries again
		}
	}
}

// mendLog makes the log end with a whole line: it cuts off a torn row, and ends one that lacks only its newline.
func mendLog(log *os.File) error {
	const longestRow = 2 << 20
	size, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	tail := make([]byte, min(size, longestRow))
	if _, err := log.ReadAt(tail, size-int64(len(tail))); err != nil {
		return err
	}
	last := tail[bytes.LastIndexByte(tail, '\n')+1:]
	if _, whole := items.ParseRow(tidy(string(last))); whole {
		_, err = log.WriteString("\n")
	} else if len(last) > 0 {
		err = log.Truncate(size - int64(len(last)))
	}
	return err
}
