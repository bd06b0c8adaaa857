// Package store keeps ordered records in a locked file, and changes any number of them so that
// neither kill -9 nor a full disk can leave half of the change behind.
//
// The file opens with a header that says where the root is. While the records are few, the root holds them
// all and follows the header, and one write within one page replaces both. Otherwise the root lists leaves
// of about a page each. A change writes the leaves that it touched, and then the root, to pages that are
// not in use, and counts only once the header points to that root.
package store

import (
	"bytes"
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

const (
	magic      = "glaunch\n"
	headerSize = len(magic) + 8 + extentSize // with the version, and the root's extent
	extentSize = 16
	pageSize   = 4096
	maxFile    = 1 << 31
)

var (
	errDamaged = errors.New("its contents are damaged, and steps are still running; wait for them or end them")
	errVersion = errors.New("another version of glaunch is running steps in it; use one version in a job")
)

// Store is an open file. A transaction needs its lock.
type Store struct {
	fd      int
	version uint64
	turn    chan struct{} // the file's lock does not keep one process's goroutines apart
	page    [pageSize]byte
}

// extent is a run of bytes in the file.
type extent struct {
	offset, length int
	checksum       uint64
}

func (e extent) appendTo(data []byte) []byte {
	data = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(data, uint32(e.offset)), uint32(e.length))
	return binary.LittleEndian.AppendUint64(data, e.checksum)
}

func readExtent(data []byte) extent {
	return extent{int(binary.LittleEndian.Uint32(data)), int(binary.LittleEndian.Uint32(data[4:])), binary.LittleEndian.Uint64(data[8:])}
}

// Close drops every lock, as the process's death would.
func (s *Store) Close() error { return unix.Close(s.fd) }

// Run passes a transaction to work, and returns its failure to read, if any. A file that this
// version cannot read is emptied for a second try, but only when no process holds a token in it.
func (s *Store) Run(work func(*Transaction)) error {
	err := s.try(work)
	if (errors.Is(err, errDamaged) || errors.Is(err, errVersion)) && s.unused() {
		err = s.clear()
		if err == nil {
			err = s.try(work)
		}
	}
	return err
}

func (s *Store) try(work func(*Transaction)) error {
	t := &Transaction{store: s}
	t.failure = t.readRoot()
	if t.failure == nil {
		work(t)
	}
	return t.failure
}

func (s *Store) clear() error {
	return s.writeHeader(extent{headerSize, 1, checksum([]byte{0})}, []byte{0})
}

// readHeader returns the root, and where it is.
func (s *Store) readHeader() (root []byte, at extent, err error) {
	count, err := unix.Pread(s.fd, s.page[:], 0)
	switch {
	case err != nil:
		return nil, at, err
	case count == 0 && s.deleted(): // it was pruned, and no later launcher could tell it for a ledger
		return nil, at, errors.New("it has just been removed; run the step again")
	case count < headerSize || string(s.page[:len(magic)]) != magic:
		return nil, at, errDamaged
	case binary.LittleEndian.Uint64(s.page[len(magic):]) != s.version:
		return nil, at, errVersion
	}
	at = readExtent(s.page[headerSize-extentSize:])
	if at.offset+at.length > count {
		root, err = s.read(at)
		return root, at, err
	}
	root = bytes.Clone(s.page[at.offset:][:at.length])
	if checksum(root) != at.checksum {
		return nil, at, errDamaged
	}
	return root, at, nil
}

// writeHeader is the write that makes a change count. It takes along a root that follows the header.
func (s *Store) writeHeader(root extent, following []byte) error {
	header := binary.LittleEndian.AppendUint64(append(s.page[:0], magic...), s.version)
	return s.write(append(root.appendTo(header), following...), 0)
}

func (s *Store) read(at extent) ([]byte, error) {
	if at.offset+at.length > maxFile {
		return nil, errDamaged
	}
	data := make([]byte, at.length)
	if _, err := unix.Pread(s.fd, data, int64(at.offset)); err != nil {
		return nil, err
	}
	if checksum(data) != at.checksum {
		return nil, errDamaged
	}
	return data, nil
}

func (s *Store) write(data []byte, offset int) error {
	if offset+len(data) > maxFile {
		return unix.EFBIG
	}
	for len(data) > 0 {
		count, err := unix.Pwrite(s.fd, data, int64(offset))
		if err != nil {
			return err
		}
		data, offset = data[count:], offset+count
	}
	return nil
}

func (s *Store) deleted() bool {
	var stat unix.Stat_t
	return unix.Fstat(s.fd, &stat) == nil && stat.Nlink == 0
}

// checksum catches what a power cut leaves of writes that were never synced.
// It is FNV-1a by words: hash/fnv goes by bytes, and takes longer over a page than the kernel takes to read it.
func checksum(data []byte) uint64 {
	const prime = 1099511628211
	sum := uint64(len(data))
	for ; len(data) >= 8; data = data[8:] {
		sum = (sum ^ binary.LittleEndian.Uint64(data)) * prime
	}
	for _, char := range data {
		sum = (sum ^ uint64(char)) * prime
	}
	return sum
}
