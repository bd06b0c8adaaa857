package probe

// This file reads the parts of a process's memory that a tool needs.

import (
	"cmp"
	"encoding/binary"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	deletedSuffix = " (deleted)"
	deepestStack  = 32 << 20
)

// mapping is a line of /proc/PID/maps.
type mapping struct {
	start, end, offset uint64
	permissions, path  string
}

// segment is a range of memory, of which a core file gets the beginning.
type segment struct {
	mapping
	kept   uint64
	copied []byte // only of a stack, which changes; the rest is read as the file is written
}

// memory is a process's address space.
type memory struct {
	pid      int
	file     *os.File
	mappings []mapping
}

func openMemory(pid int) (*memory, error) {
	file, err := os.Open(procPath(pid, "mem"))
	if err != nil {
		return nil, err
	}
	m := &memory{pid: pid, file: file}
	for line := range strings.Lines(readText(procPath(pid, "maps"))) {
		if fields := strings.SplitN(line, " ", 6); len(fields) == 6 {
			start, end, _ := strings.Cut(fields[0], "-")
			m.mappings = append(m.mappings, mapping{hex(start), hex(end), hex(fields[2]), fields[1], strings.TrimSpace(fields[5])})
		}
	}
	return m, nil
}

func hex(text string) uint64 {
	value, _ := strconv.ParseUint(text, 16, 64)
	return value
}

func (m mapping) size() uint64 { return m.end - m.start }

// isFile leaves out devices, whose memory can be slow or harmful to read, and what ranks share through /dev/shm.
func (m mapping) isFile() bool {
	return strings.HasPrefix(m.path, "/") && m.permissions[3] == 'p' && (!strings.HasPrefix(m.path, "/dev/") || strings.HasPrefix(m.path, "/dev/shm/"))
}

func (m mapping) isData() bool {
	return m.permissions == "rw-p" && (m.isFile() || m.path == "" || m.path == "[heap]" || strings.HasPrefix(m.path, "[anon:"))
}

func (m mapping) tellsPythonsVersion() bool {
	return m.permissions == "r--p" && strings.HasPrefix(strings.TrimPrefix(baseName(m.path), "lib"), "python")
}

func (m mapping) first(bytes uint64) segment { return segment{mapping: m, kept: min(m.size(), bytes)} }

func (m *memory) stackOf(t *thread) segment {
	const redZone = 512 // a function may use this much below its stack pointer
	top := binary.LittleEndian.Uint64(t.registers[8*thisArchitecture().stackTop:])
	at := slices.IndexFunc(m.mappings, func(m mapping) bool { return top < m.end })
	if at < 0 {
		return segment{}
	}
	used := m.mappings[at]
	used.start = (top - redZone) &^ uint64(os.Getpagesize()-1)
	if top >= m.mappings[at].start { // else the stack has grown since the list was read
		used.start = max(used.start, m.mappings[at].start)
	}
	copied := m.read(used.start, min(used.size(), deepestStack)) // a short stack gives fewer frames
	return segment{used, uint64(len(copied)), copied}
}

// read returns as much as can be read.
func (m *memory) read(address, size uint64) []byte {
	data := make([]byte, size)
	count, _ := m.file.ReadAt(data, int64(address))
	return data[:count]
}

// segments returns the headers by which a tool knows each file, and up to dataLimit bytes of variables and heap.
// Small mappings come whole and large ones, which are mostly arrays, are cut.
func (m *memory) segments(threads []thread, dataLimit uint64) (all []segment) {
	var data []mapping
	for _, mapped := range m.mappings {
		switch {
		case slices.ContainsFunc(threads, func(t thread) bool { return t.stack.end == mapped.end }):
		case mapped.path == "[vdso]":
			all = append(all, mapped.first(mapped.size()))
		case dataLimit > 0 && (mapped.isData() || mapped.isFile() && m.precedesData(mapped) || mapped.tellsPythonsVersion()):
			data = append(data, mapped)
		case mapped.isFile() && mapped.offset == 0:
			all = append(all, mapped.first(uint64(os.Getpagesize())))
		case mapped.isFile():
			all = append(all, segment{mapping: mapped})
		}
	}
	slices.SortFunc(data, func(a, b mapping) int { return cmp.Compare(a.size(), b.size()) })
	for index, mapped := range data {
		taken := mapped.first(dataLimit / uint64(len(data)-index) &^ uint64(os.Getpagesize()-1))
		all, dataLimit = append(all, taken), dataLimit-taken.kept
	}
	for _, t := range threads {
		all = append(all, t.stack)
	}
	slices.SortFunc(all, func(a, b segment) int { return cmp.Compare(a.start, b.start) })
	return all
}

// precedesData spots what the loader has filled in and then made read-only, which leads to its list of libraries.
func (m *memory) precedesData(mapped mapping) bool {
	at, found := slices.BinarySearchFunc(m.mappings, mapped.end, func(m mapping, start uint64) int { return cmp.Compare(m.start, start) })
	return found && mapped.permissions == "r--p" && m.mappings[at].isData() && m.mappings[at].path == mapped.path
}
