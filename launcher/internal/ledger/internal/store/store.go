// Package store keeps one block of bytes in a locked file, and replaces it so that
// neither kill -9 nor a full disk can leave half of it behind.
//
// The file opens with a header that says where the block is. A small block follows the
// header, and one write within one page replaces both. A large block is written beside
// the old one, and counts only once the header points to it.
package store

import (
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// Version covers the header, the block's contents and the way launchers wake each other.
const Version = 1

const (
	magic      = "glaunch\n"
	headerSize = 32
	pageSize   = 4096
	maxBlock   = 1 << 30
)

var errDamaged = errors.New("its contents are damaged, and steps are still running; wait for them or end them")

// Store is an open file. Load and Save need its lock.
type Store struct {
	fd   int
	turn chan struct{} // the file's lock does not keep one process's goroutines apart
	// offset and length locate the block that was loaded or saved last.
	offset, length int
	page           [pageSize]byte
}

// Create opens the file for changes, and makes it if need be.
func Create(path string) (*Store, error) { return open(path, unix.O_RDWR|unix.O_CREAT) }

// Inspect opens an existing file for a look.
func Inspect(path string) (*Store, error) { return open(path, unix.O_RDWR) }

func open(path string, flags int) (*Store, error) {
	fd, err := unix.Open(path, flags|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0o600)
	if err != nil {
		return nil, err
	}
	return &Store{fd: fd, turn: make(chan struct{}, 1)}, nil
}

// Close drops every lock, as the process's death would.
func (s *Store) Close() error { return unix.Close(s.fd) }

// Load returns the block, which is empty in a new file. A file that this version
// cannot read counts as new too, but only when no process holds a token in it.
func (s *Store) Load() (string, error) {
	count, err := unix.Pread(s.fd, s.page[:], 0)
	if err != nil {
		return "", err
	}
	s.offset, s.length = 0, 0
	if count == 0 {
		return "", s.checkLinked()
	}
	block, err := s.readBlock(s.page[:count])
	if err != nil && s.unused() {
		return "", nil
	}
	return string(block), err
}

// checkLinked catches a file that was pruned after we opened it, whose lock would exclude nobody.
func (s *Store) checkLinked() error {
	var stat unix.Stat_t
	if err := unix.Fstat(s.fd, &stat); err != nil {
		return err
	}
	if stat.Nlink == 0 {
		return errors.New("it has just been removed; run the step again")
	}
	return nil
}

func (s *Store) readBlock(page []byte) ([]byte, error) {
	if len(page) < headerSize || string(page[:len(magic)]) != magic {
		return nil, errDamaged
	}
	if version := binary.LittleEndian.Uint32(page[8:]); version != Version {
		return nil, fmt.Errorf("another version of glaunch is running steps in it (format %d, not %d); use one version in a job", version, Version)
	}
	length, offset := int(binary.LittleEndian.Uint32(page[12:])), binary.LittleEndian.Uint64(page[16:])
	if length > maxBlock || offset > 4*maxBlock {
		return nil, errDamaged
	}
	block, err := s.readAt(page, int(offset), length)
	if err == nil && checksum(block) != binary.LittleEndian.Uint64(page[24:]) {
		return nil, errDamaged
	}
	s.offset, s.length = int(offset), len(block)
	return block, err
}

func (s *Store) readAt(page []byte, offset, length int) ([]byte, error) {
	if offset+length <= len(page) {
		return page[offset : offset+length], nil
	}
	block := make([]byte, length)
	count, err := unix.Pread(s.fd, block, int64(offset))
	return block[:max(count, 0)], err
}

// Save replaces the block. After an error the old one still counts.
func (s *Store) Save(block []byte) (err error) {
	offset := s.freeOffset(len(block))
	switch {
	case len(block) > maxBlock:
		err = unix.EFBIG
	case offset == headerSize:
		err = s.write(append(s.header(block, offset), block...), 0)
	default:
		if err = s.write(block, offset); err == nil {
			err = s.write(s.header(block, offset), 0)
		}
	}
	if err == nil {
		s.offset, s.length = offset, len(block)
	}
	return err
}

func (s *Store) freeOffset(length int) int {
	switch {
	case headerSize+length <= pageSize:
		return headerSize
	case s.offset < pageSize || pageSize+length <= s.offset:
		return pageSize
	}
	return (s.offset + s.length + pageSize - 1) / pageSize * pageSize
}

func (s *Store) header(block []byte, offset int) []byte {
	header := binary.LittleEndian.AppendUint32(append(s.page[:0], magic...), Version)
	header = binary.LittleEndian.AppendUint32(header, uint32(len(block)))
	header = binary.LittleEndian.AppendUint64(header, uint64(offset))
	return binary.LittleEndian.AppendUint64(header, checksum(block))
}

func (s *Store) write(data []byte, offset int) error {
	for len(data) > 0 {
		count, err := unix.Pwrite(s.fd, data, int64(offset))
		if err != nil {
			return err
		}
		data, offset = data[count:], offset+count
	}
	return nil
}

// checksum catches what a power cut leaves of writes that were never synced. It is FNV-1a by words, which needs no table.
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
