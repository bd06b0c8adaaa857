package probe

// This file writes a small core file, so that a debugger can unwind a process without stopping it.

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// The notes of a core file, and the sizes of ELF64's headers. debug/elf has them, but would add to every step's start.
const (
	noteStatus, noteProcess, noteAuxiliary, noteFiles = 1, 3, 6, 0x46494c45

	fileHeaderSize, programHeaderSize = 64, 56
	mostSegments                      = 1<<16 - 3
)

func (m *memory) writeCore(threads []thread, dataLimit uint64) (*os.File, error) {
	const load, note = 1, 4
	fd, err := unix.MemfdCreate("core", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	segments := m.segments(threads, dataLimit)
	segments = segments[max(0, len(segments)-mostSegments):]
	notes := m.notes(threads)
	head := fileHeader(len(segments) + 1)
	offset := uint64(fileHeaderSize + programHeaderSize*(len(segments)+1))
	head = appendProgramHeader(head, note, offset, segment{kept: uint64(len(notes))})
	offset += uint64(len(notes))
	for _, s := range segments {
		head, offset = appendProgramHeader(head, load, offset, s), offset+s.kept
	}
	file := os.NewFile(uintptr(fd), "core")
	if err := m.writeBody(file, append(head, notes...), segments); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// writeBody goes through a small buffer, because the kernel counts this process's peak into that of every later task.
func (m *memory) writeBody(file *os.File, head []byte, segments []segment) error {
	_, err := file.Write(head)
	offset, buffer := int64(len(head)), make([]byte, 64<<10)
	for _, s := range segments {
		var source io.Reader = bytes.NewReader(s.copied)
		if s.copied == nil {
			source = io.NewSectionReader(m.file, int64(s.start), int64(s.kept))
		}
		_, _ = io.CopyBuffer(io.NewOffsetWriter(file, offset), source, buffer) // what was unmapped meanwhile reads as zeros
		offset += int64(s.kept)
	}
	return errors.Join(err, file.Truncate(offset))
}

func appendAll(data []byte, values ...any) []byte {
	for _, value := range values {
		data, _ = binary.Append(data, binary.LittleEndian, value) // all have a fixed size
	}
	return data
}

func fileHeader(segments int) []byte {
	const core, version = 4, 1
	return appendAll([]byte("\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00"),
		[]uint16{core, thisArchitecture().machine}, uint32(version), []uint64{0, fileHeaderSize, 0}, uint32(0),
		[]uint16{fileHeaderSize, programHeaderSize, uint16(segments), 0, 0, 0})
}

func appendProgramHeader(data []byte, kind uint32, offset uint64, s segment) []byte {
	var flags uint32
	for bit, letter := range "xwr" {
		if strings.ContainsRune(s.permissions, letter) {
			flags |= 1 << bit
		}
	}
	return appendAll(data, []uint32{kind, flags}, []uint64{offset, s.start, 0, s.kept, s.size(), 1})
}

func (m *memory) notes(threads []thread) (notes []byte) {
	const statusHead, statusPID, processSize, processPID = 112, 32, 136, 24
	for _, t := range threads {
		status := make([]byte, statusHead)
		binary.LittleEndian.PutUint32(status[statusPID:], uint32(t.id))
		notes = appendNote(notes, noteStatus, appendAll(status, t.registers, uint64(0)))
	}
	process := make([]byte, processSize)
	binary.LittleEndian.PutUint32(process[processPID:], uint32(m.pid))
	notes = appendNote(notes, noteProcess, process)
	notes = appendNote(notes, noteAuxiliary, []byte(readText(procPath(m.pid, "auxv"))))
	return appendNote(notes, noteFiles, m.fileNote())
}

func appendNote(notes []byte, kind uint32, body []byte) []byte {
	return appendAll(notes, []uint32{5, uint32(len(body)), kind}, []byte("CORE\x00\x00\x00\x00"), body, make([]byte, -len(body)&3))
}

// fileNote names each file so that a tool finds it, in a container too, and a program that was rebuilt since its start.
func (m *memory) fileNote() []byte {
	page, root := uint64(os.Getpagesize()), m.root()
	program, _ := os.Readlink(procPath(m.pid, "exe"))
	var ranges []uint64
	var names []byte
	for _, mapped := range m.mappings {
		if !mapped.isFile() {
			continue
		}
		name := root + mapped.path
		if mapped.path == program && strings.HasSuffix(program, deletedSuffix) {
			name = procPath(m.pid, "exe")
		}
		ranges, names = append(ranges, mapped.start, mapped.end, mapped.offset/page), append(append(names, name...), 0)
	}
	return appendAll(nil, []uint64{uint64(len(ranges) / 3), page}, ranges, names)
}

// root is the path prefix for the process's files. It is empty if the process shares our mount namespace.
func (m *memory) root() string {
	if mountNamespace(m.pid) != mountNamespace(os.Getpid()) {
		return procPath(m.pid, "root")
	}
	return ""
}
