//go:build cgo

package libpmix

// This file reads and makes libpmix's lists of keys and values.

// #include <stdlib.h>
// #include "shim.h"
import "C"

import (
	"runtime/cgo"
	"unsafe"

	"glaunch/pmi/internal/pmix"
)

// attribute is a pmix_info_t. Its value is a flag, string, []byte, uint16, uint32, size, rankID,
// []attribute, C.proc_t, []C.proc_t, or a C.value_t that libpmix made.
type attribute struct {
	key   string
	value any
}

type (
	flag   struct{} // a boolean that is true
	rankID uint32
	size   uint64
)

// memory holds what was made in C for one call.
type memory struct {
	blocks []unsafe.Pointer
	values []*C.value_t // whose contents libpmix knows how to free
}

func (m *memory) free() {
	for _, value := range m.values {
		C.release_value(value)
	}
	for _, block := range m.blocks {
		C.free(block)
	}
}

//export onReleased
func onReleased(handle C.uintptr_t) {
	cgo.Handle(handle).Value().(*memory).free()
	cgo.Handle(handle).Delete()
}

// inC copies values to C's memory, where libpmix may keep pointers to them.
func inC[T any](m *memory, values ...T) *T {
	first := (*T)(C.calloc(C.size_t(len(values)+1), C.size_t(unsafe.Sizeof(*new(T)))))
	m.blocks = append(m.blocks, unsafe.Pointer(first))
	copy(unsafe.Slice(first, len(values)), values)
	return first
}

func (m *memory) namespace(jobName string) *C.char {
	return (*C.char)(unsafe.Pointer(inC(m, []byte(pmix.Namespace(jobName))...)))
}

func procOf(jobName string, rank int) C.proc_t {
	proc := C.proc_t{rank: C.uint32_t(rank)}
	setText(proc.nspace[:], pmix.Namespace(jobName))
	return proc
}

func (m *memory) infos(attributes []attribute) (*C.info_t, C.size_t) {
	infos := unsafe.Slice(inC(m, make([]C.info_t, len(attributes))...), len(attributes))
	for i, a := range attributes {
		setText(infos[i].key[:], a.key)
		infos[i].value = m.value(a.value)
		if _, isBytes := a.value.([]byte); isBytes { // libpmix may take these for its own
			m.values = append(m.values, &infos[i].value)
		}
	}
	return unsafe.SliceData(infos), C.size_t(len(infos))
}

func (m *memory) value(value any) C.value_t {
	switch v := value.(type) {
	case flag:
		return valueOf(C.TYPE_BOOL, true)
	case uint16:
		return valueOf(C.TYPE_UINT16, v)
	case uint32:
		return valueOf(C.TYPE_UINT32, v)
	case rankID:
		return valueOf(C.TYPE_RANK, v)
	case size:
		return valueOf(C.TYPE_SIZE, v)
	case string:
		return valueOf(C.TYPE_STRING, inC(m, []byte(v)...))
	case []byte:
		return valueOf(C.TYPE_BYTES, C.bytes_t{start: C.CBytes(v), size: C.size_t(len(v))})
	case C.proc_t:
		return valueOf(C.TYPE_PROC, inC(m, v))
	case []C.proc_t:
		return m.array(C.TYPE_PROC, unsafe.Pointer(inC(m, v...)), C.size_t(len(v)))
	case []attribute:
		members, count := m.infos(v)
		return m.array(C.TYPE_INFO, unsafe.Pointer(members), count)
	}
	return value.(C.value_t)
}

func (m *memory) array(kind C.uint16_t, members unsafe.Pointer, count C.size_t) C.value_t {
	return valueOf(C.TYPE_ARRAY, inC(m, C.array_t{kind: kind, count: count, members: members}))
}

func valueOf[T any](kind C.uint16_t, data T) C.value_t {
	value := C.value_t{kind: kind}
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&value.data)), unsafe.Sizeof(value.data)),
		unsafe.Slice((*byte)(unsafe.Pointer(&data)), unsafe.Sizeof(data)))
	return value
}

// dataOf reads a value's union as one of its members.
func dataOf[T any](value *C.value_t) T { return *(*T)(unsafe.Pointer(&value.data)) }

func setText(field []C.char, text string) {
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&field[0])), len(field)-1), text)
}

func keyOf(info *C.info_t) string { return C.GoString(&info.key[0]) }

// find returns a key's value, or nil.
func find(infos []C.info_t, key string) *C.value_t {
	for i := range infos {
		if keyOf(&infos[i]) == key {
			return &infos[i].value
		}
	}
	return nil
}

// text returns a key's value if that is a string.
func text(infos []C.info_t, key string) string {
	if value := find(infos, key); value != nil && value.kind == C.TYPE_STRING {
		return C.GoString(dataOf[*C.char](value))
	}
	return ""
}

// isSet reads a flag, which is true also when it has no value.
func isSet(infos []C.info_t, key string) bool {
	value := find(infos, key)
	return value != nil && (value.kind != C.TYPE_BOOL || dataOf[bool](value))
}

// pack encodes an info of any kind for another node. Encodings can be joined end to end.
func pack(info *C.info_t) []byte {
	packed := C.pack_info(info)
	defer C.free(packed.start)
	return C.GoBytes(packed.start, C.int(packed.size))
}

func (m *memory) unpack(packed []byte) (attributes []attribute) {
	series := inC(m, C.bytes_t{start: unsafe.Pointer(inC(m, packed...)), size: C.size_t(len(packed))})
	for series.size > 0 {
		info := inC(m, C.info_t{})
		if C.unpack_info(series, info) != C.SUCCESS {
			break
		}
		m.values = append(m.values, &info.value)
		attributes = append(attributes, attribute{keyOf(info), info.value})
	}
	return attributes
}
