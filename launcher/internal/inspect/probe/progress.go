package probe

// This file sees signs of life that no pipe carries: writes to a program's own files, and text that still waits in the
// C library's buffers. It only reads, so the program runs as it would unwatched. A terminal in place of the pipe would
// flush the text, but would also change what many programs print.

import (
	"encoding/binary"
	"maps"
	"os"
	"slices"
	"strings"

	"glaunch/launcher/internal/sys/process"
)

// Writes is how far each of a step's processes on this node has got with writing.
type Writes struct {
	written  map[int]int64 // by process, where it is not 0
	buffered map[buffer]string
}

// buffer is a FILE of a process.
type buffer struct {
	pid        int
	address    uint64
	descriptor uint32
}

// ReadWrites takes a sample.
func ReadWrites(tracker process.Tracker) Writes {
	w := Writes{map[int]int64{}, map[buffer]string{}}
	processes, _ := tracker.Processes() // without /proc there is nothing to see
	for _, member := range processes {
		counters := []byte(readText(procPath(member.PID, "io")))
		if sum := process.NumberAfter("wchar:", counters) + process.NumberAfter("write_bytes:", counters); sum > 0 { // the latter sees mmap
			w.written[member.PID] = sum
		}
		if m, err := openMemory(member.PID); err == nil {
			maps.Copy(w.buffered, m.buffers())
			_ = m.file.Close()
		}
	}
	return w
}

// Since tells whether anything was written after an earlier sample, and returns the lines that standard output and
// error have gained in their buffers.
func (w Writes) Since(earlier Writes) (wrote bool, printed []string) {
	for pid, sum := range w.written {
		wrote = wrote || sum != earlier.written[pid]
	}
	for file, text := range w.buffered {
		old := earlier.buffered[file]
		wrote = wrote || text != old
		if file.descriptor <= 2 && text != old {
			printed = append(printed, strings.TrimPrefix(text, old[:strings.LastIndexByte(old, '\n')+1]))
		}
	}
	return wrote, printed
}

// fileHead is the start of glibc's FILE, which is part of its binary interface.
type fileHead struct {
	Flags, _            uint32
	_                   [3]uint64
	WriteBase, WritePtr uint64
	_                   [7]uint64
	Next                uint64
	Descriptor          uint32
}

const fileMagic = 0xfbad // the upper half of Flags

// buffers returns the text that waits in each open FILE.
func (m *memory) buffers() map[buffer]string {
	const mostFiles, longestText = 256, 8 << 10
	found, seen := map[buffer]string{}, map[uint64]bool{}
	for _, address := range m.firstFiles() {
		for len(seen) < mostFiles && !seen[address] {
			seen[address] = true
			var file fileHead
			if _, err := binary.Decode(m.read(address, uint64(binary.Size(file))), binary.LittleEndian, &file); err != nil || file.Flags>>16 != fileMagic {
				break
			}
			if file.WritePtr > file.WriteBase {
				size := min(file.WritePtr-file.WriteBase, longestText)
				found[buffer{m.pid, address, file.Descriptor}] = string(m.read(file.WritePtr-size, size))
			}
			address = file.Next
		}
	}
	return found
}

// firstFiles finds the standard streams by their magic number, in the data of the C library or of a static program.
// The head of the list of all open files lies just before them.
func (m *memory) firstFiles() (addresses []uint64) {
	const largestData, wordsBefore = 256 << 10, 4
	isLibc := func(mapped mapping) bool {
		return strings.HasPrefix(baseName(mapped.path), "libc.so") || strings.HasPrefix(baseName(mapped.path), "libc-")
	}
	holds := isLibc
	if !slices.ContainsFunc(m.mappings, isLibc) {
		program, _ := os.Readlink(procPath(m.pid, "exe"))
		holds = func(mapped mapping) bool { return mapped.path == program }
	}
	for _, mapped := range m.mappings {
		if !mapped.isData() || !holds(mapped) {
			continue
		}
		data := m.read(mapped.start, min(mapped.size(), largestData))
		for at := 0; at+8 <= len(data); at += 8 {
			if binary.LittleEndian.Uint64(data[at:])>>16 != fileMagic {
				continue
			}
			addresses = append(addresses, mapped.start+uint64(at))
			for word := range slices.Chunk(data[max(0, at-8*wordsBefore):at], 8) {
				addresses = append(addresses, binary.LittleEndian.Uint64(word))
			}
		}
	}
	return addresses
}
