package codec

// This file reads what Encode wrote.

import (
	"encoding/binary"
	"errors"
	"math"
	"reflect"

	"glaunch/engine/idset"
	"glaunch/engine/topology"
)

const (
	// A list is given room for this many elements on trust, and then grows with those that are really there.
	trustedCount = 256
	// wordsAtOnce bounds the block from which id sets take their words: a machine has a set for each core.
	wordsAtOnce = 256
)

// Decode fills in what pointer points to. Byte slices in it share data's memory, and alike machines share one *Machine.
func Decode(data []byte, pointer any) error {
	d := decoder{data: data}
	d.value(reflect.ValueOf(pointer).Elem())
	if d.broken || len(d.data) > 0 {
		return errors.New("malformed message")
	}
	return nil
}

type decoder struct {
	data     []byte
	broken   bool
	words    []uint64
	machines []*topology.Machine
}

func (d *decoder) fail() { d.data, d.broken = nil, true }

func (d *decoder) number() uint64 {
	number, size := binary.Uvarint(d.data)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.data = d.data[size:]
	return number
}

// count checks the length of a list against what is left, since every element takes a byte.
func (d *decoder) count(claimed uint64) int {
	if claimed > uint64(len(d.data)) {
		d.fail()
		return 0
	}
	return int(claimed)
}

func (d *decoder) bytes(claimed uint64) (taken []byte) {
	count := d.count(claimed)
	taken, d.data = d.data[:count:count], d.data[count:]
	return taken
}

func (d *decoder) value(v reflect.Value) {
	switch v.Kind() {
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		zigzag := d.number()
		v.SetInt(int64(zigzag>>1) ^ -int64(zigzag&1))
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		v.SetUint(d.number())
	case reflect.Float32, reflect.Float64:
		v.SetFloat(math.Float64frombits(d.number()))
	case reflect.Bool:
		v.SetBool(d.number() != absent)
	case reflect.String:
		v.SetString(string(d.bytes(d.number())))
	case reflect.Pointer:
		d.pointer(v)
	case reflect.Slice:
		d.slice(v)
	case reflect.Array:
		for index := range v.Len() {
			d.value(v.Index(index))
		}
	default:
		d.fields(v)
	}
}

func (d *decoder) pointer(v reflect.Value) {
	isMachine := v.Type() == reflect.TypeFor[*topology.Machine]()
	switch number := d.number(); {
	case number == absent:
		v.SetZero()
	case number == present:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(v.Elem())
		if isMachine {
			d.machines = append(d.machines, v.Interface().(*topology.Machine))
		}
	case isMachine && number-firstMachine < uint64(len(d.machines)):
		v.Set(reflect.ValueOf(d.machines[number-firstMachine]))
	default:
		d.fail()
	}
}

func (d *decoder) slice(v reflect.Value) {
	v.SetZero()
	switch number := d.number(); {
	case number == absent:
	case v.Type().Elem().Kind() == reflect.Uint8:
		v.SetBytes(d.bytes(number - 1))
	case number == 1:
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	default:
		count := d.count(number - 1)
		for index := 0; index < count && !d.broken; index++ {
			if index == v.Cap() {
				v.Grow(min(count-index, max(index, trustedCount)))
			}
			v.SetLen(index + 1)
			d.value(v.Index(index))
		}
	}
}

func (d *decoder) fields(v reflect.Value) {
	switch self := hidden(v).(type) {
	case *idset.Set:
		*self = d.set()
	case selfCoding:
		if self.UnmarshalBinary(d.bytes(d.number())) != nil {
			d.fail()
		}
	default:
		for index := range v.NumField() {
			if field := v.Field(index); field.CanSet() {
				d.value(field)
			}
		}
	}
}

func (d *decoder) set() idset.Set {
	count := d.count(d.number())
	if count > len(d.words) {
		d.words = make([]uint64, max(count, min(len(d.data)/8, wordsAtOnce)))
	}
	words := d.words[:count:count]
	d.words = d.words[count:]
	for index := range words {
		words[index] = d.number()
	}
	return idset.FromWords(words)
}
