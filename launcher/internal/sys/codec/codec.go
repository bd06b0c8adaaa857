// Package codec is the binary form of plain data, on links and in state files.
//
// A value is written field by field, with no names: both ends must have the same types, which Fingerprint checks.
// Nothing is prepared or cached, since most processes live for two milliseconds. encoding/gob would cost them more than that.
package codec

import (
	"encoding"
	"encoding/binary"
	"math"
	"reflect"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

// What stands for a pointer. Higher numbers name an earlier machine, since a job's nodes are mostly alike.
const (
	absent = iota
	present
	firstMachine
)

// selfCoding is a struct that hides its fields, such as a time.
type selfCoding interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// hidden returns a pointer to a struct whose first field is not exported, or else nil.
func hidden(v reflect.Value) any {
	if v.NumField() == 0 || v.Field(0).CanSet() {
		return nil
	}
	return v.Addr().Interface()
}

// Encode appends the exported fields of what pointer points to.
func Encode(buffer []byte, pointer any) []byte {
	e := encoder{data: buffer}
	e.value(reflect.ValueOf(pointer).Elem())
	return e.data
}

type encoder struct {
	data        []byte
	machines    map[string]uint64 // by their encoding
	lastMachine *topology.Machine
	lastNumber  uint64
}

func (e *encoder) number(number uint64) { e.data = binary.AppendUvarint(e.data, number) }

func (e *encoder) flag(flag bool) bool {
	if flag {
		e.number(present)
	} else {
		e.number(absent)
	}
	return flag
}

func (e *encoder) value(v reflect.Value) {
	switch v.Kind() {
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		e.data = binary.AppendVarint(e.data, v.Int())
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		e.number(v.Uint())
	case reflect.Float32, reflect.Float64:
		e.number(math.Float64bits(v.Float()))
	case reflect.Bool:
		e.flag(v.Bool())
	case reflect.String:
		e.number(uint64(v.Len()))
		e.data = append(e.data, v.String()...)
	case reflect.Pointer:
		e.pointer(v)
	case reflect.Slice:
		e.slice(v)
	case reflect.Array:
		e.elements(v)
	case reflect.Struct:
		e.fields(v)
	default:
		panic("codec: " + v.Type().String() + " is not plain data")
	}
}

func (e *encoder) pointer(v reflect.Value) {
	if machine, _ := reflect.TypeAssert[*topology.Machine](v); machine != nil {
		e.machine(machine)
	} else if e.flag(!v.IsNil()) {
		e.value(v.Elem())
	}
}

// machine spells a machine out only where it, or one like it, first appears.
func (e *encoder) machine(machine *topology.Machine) {
	if machine == e.lastMachine {
		e.number(e.lastNumber)
		return
	}
	start := len(e.data)
	e.number(present)
	e.fields(reflect.ValueOf(machine).Elem())
	number, seen := e.machines[string(e.data[start:])]
	if seen {
		e.data = binary.AppendUvarint(e.data[:start], number)
	} else {
		if e.machines == nil {
			e.machines = map[string]uint64{}
		}
		number = firstMachine + uint64(len(e.machines))
		e.machines[string(e.data[start:])] = number
	}
	e.lastMachine, e.lastNumber = machine, number
}

// slice keeps nil apart from empty by counting from one.
func (e *encoder) slice(v reflect.Value) {
	if v.IsNil() {
		e.number(absent)
		return
	}
	e.number(uint64(v.Len()) + 1)
	if v.Type().Elem().Kind() == reflect.Uint8 {
		e.data = append(e.data, v.Bytes()...)
	} else {
		e.elements(v)
	}
}

func (e *encoder) elements(v reflect.Value) {
	for index := range v.Len() {
		e.value(v.Index(index))
	}
}

func (e *encoder) fields(v reflect.Value) {
	switch self := hidden(v).(type) {
	case *idset.Set:
		e.number(uint64(len(self.Words())))
		for _, word := range self.Words() {
			e.number(word)
		}
	case selfCoding:
		data, _ := self.MarshalBinary() // a failure shows when the other end decodes
		e.number(uint64(len(data)))
		e.data = append(e.data, data...)
	default:
		for index := range v.NumField() {
			if field := v.Field(index); field.CanSet() {
				e.value(field)
			}
		}
	}
}
