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
)

const (
	rowsSuffix   = ".rows"
	outputSuffix = ".output" // its first line names the file that it is a part of
	begunSuffix  = ".begun"  // a part that is being appended, at the offset before this suffix
)

func rowsOf(log, member string) string { return filepath.Join(folderOf(log), member+rowsSuffix) }

// createRows makes this farm's part of the log.
func (s *Study) createRows() (*os.File, error) {
	info, err := os.Stat(s.log)
	if err != nil {
		return nil, err
	}
	return os.OpenFile(rowsOf(s.log, s.membership.Name), os.O_RDWR|os.O_CREATE|os.O_APPEND, info.Mode()&s.config.Mode)
}

func firstLine(whole string) string { return strconv.Quote(whole) + "\n" }

// createFileFor makes this farm's part or journal of an output file.
func (s *Study) createFileFor(whole, suffix string) (*os.File, error) {
	name := fmt.Sprintf("%s.%x%s", s.membership.Name, items.Hash(whole), suffix)
	file, err := os.OpenFile(filepath.Join(folderOf(s.log), name), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || info.Size() > 0 { // -o and -e spell one file differently
		return file, err
	}
	_, err = file.WriteString(firstLine(whole))
	return file, err
}

// fileFor is a part or a journal.
type fileFor struct {
	*os.File
	whole string
	rest  *bufio.Reader // after the first line
}

// openFileFor returns nil for another user's, which could name any file, and for one that is empty.
func openFileFor(path string) (*fileFor, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW, 0)
	if errors.Is(err, os.ErrPermission) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil || int(stat.Uid) != os.Geteuid() {
		return nil, errors.Join(err, file.Close())
	}
	rest := bufio.NewReader(file)
	first, _ := rest.ReadString('\n')
	whole, err := strconv.Unquote(strings.TrimSpace(first))
	if err != nil { // its farm died before it wrote anything
		return nil, errors.Join(file.Close(), os.Remove(path))
	}
	return &fileFor{file, whole, rest}, nil
}

// OutputPath tells where this farm is to append what belongs in an output file that all the study's farms name.
// That must be closed before the study is.
func (s *Study) OutputPath(shared string) (string, error) {
	if s.membership == nil || s.membership.First || IsDevice(shared) {
		return shared, nil
	}
	file, err := s.createFileFor(Resolve(shared), outputSuffix)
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
			if (!s.membership.First || len(s.unlogged) > 0) && !slices.Contains(collected, self.Name) {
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

// collect appends the chosen members' parts to the files that they belong to, and deletes them. After a kill, the next farm goes on.
func (s *Study) collect(chosen func(member string) bool) error {
	for _, suffix := range [...]string{journalSuffix, begunSuffix, rowsSuffix, outputSuffix} {
		entries, err := os.ReadDir(folderOf(s.log))
		for _, entry := range entries {
			member, _, _ := strings.Cut(entry.Name(), ".")
			path := filepath.Join(folderOf(s.log), entry.Name())
			switch {
			case err != nil || !chosen(member) || !strings.HasSuffix(path, suffix):
			case suffix == journalSuffix:
				err = s.collectJournal(member, path)
			case suffix == rowsSuffix:
				err = s.collectRows(path)
			default:
				err = collectOutput(path)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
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

func begunAt(name string, offset int64) string {
	return fmt.Sprintf("%s.%d%s", name, offset, begunSuffix)
}

// collectOutput notes in the part's name where it goes, so that nothing is added twice.
func collectOutput(path string) error {
	part, err := openFileFor(path)
	if part == nil {
		return err
	}
	defer part.Close()
	whole, size, err := appendTo(part.whole)
	if err != nil {
		return err
	}
	name, isBegun := strings.CutSuffix(path, begunSuffix)
	if isBegun {
		offset, _ := strconv.ParseInt(filepath.Ext(name)[1:], 10, 64)
		err = part.skipAdded(offset)
	} else {
		path = begunAt(name, size)
		err = os.Rename(name, path)
	}
	if err == nil {
		_, err = io.Copy(whole, part.rest)
	}
	if err := errors.Join(err, whole.Close()); err != nil {
		return fmt.Errorf("%q has yet to be added to %q: %s", path, part.whole, err.Error())
	}
	return os.Remove(path)
}

// skipAdded passes over what the whole file already has of the part. If it has something else there, all is added again.
func (f *fileFor) skipAdded(offset int64) error {
	whole, err := os.Open(f.whole)
	if err != nil {
		return err
	}
	defer whole.Close()
	for added := bufio.NewReader(io.NewSectionReader(whole, offset, toTheEnd-offset)); ; {
		there, err := added.ReadByte()
		own := there
		if err == nil {
			own, err = f.rest.ReadByte()
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case own != there:
			start := int64(len(firstLine(f.whole)))
			f.rest.Reset(io.NewSectionReader(f, start, toTheEnd-start))
			return nil
		}
	}
}

// sweep deletes what dead farms have left in the folder. Parts are left only if their log was removed to start afresh.
func (s *Study) sweep() {
	entries, _ := os.ReadDir(folderOf(s.log))
	for _, entry := range entries {
		isOutput := strings.HasSuffix(entry.Name(), outputSuffix) || strings.HasSuffix(entry.Name(), begunSuffix)
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), s.membership.Name) && (s.fresh || !isOutput) {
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
