// Package codec writes plain data compactly, for links between processes and for the state folder.
package codec

// This file encodes a value field by field. encoding/gob would cost every step its start-up work.

import (
	"encoding"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
	"math"
	"reflect"
)

// Encode appends the exported fields of what pointer points to.
func Encode(buffer []byte, pointer any) []byte {
	return encode(buffer, reflect.ValueOf(pointer).Elem())
}

func encode(b []byte, v reflect.Value) []byte {
	switch {
	case v.CanInt():
		return binary.AppendVarint(b, v.Int())
	case v.CanUint():
		return binary.AppendUvarint(b, v.Uint())
	case v.CanFloat():
		return binary.AppendUvarint(b, math.Float64bits(v.Float()))
	}
	switch v.Kind() {
	case reflect.Bool:
		return appendFlag(b, v.Bool())
	case reflect.String:
		return append(binary.AppendUvarint(b, uint64(v.Len())), v.String()...)
	case reflect.Pointer:
		if b = appendFlag(b, !v.IsNil()); v.IsNil() {
			return b
		}
		return encode(b, v.Elem())
	case reflect.Slice, reflect.Array:
		return encodeList(b, v)
	case reflect.Struct:
		return encodeStruct(b, v)
	}
	panic("codec: " + v.Type().String() + " is not plain data")
}

func appendFlag(b []byte, flag bool) []byte {
	if flag {
		return append(b, 1)
	}
	return append(b, 0)
}

// encodeList keeps nil apart from empty by counting from one.
func encodeList(b []byte, v reflect.Value) []byte {
	if v.Kind() == reflect.Slice {
		if v.IsNil() {
			return append(b, 0)
		}
		if b = binary.AppendUvarint(b, uint64(v.Len())+1); v.Type().Elem().Kind() == reflect.Uint8 {
			return append(b, v.Bytes()...)
		}
	}
	for index := range v.Len() {
		b = encode(b, v.Index(index))
	}
	return b
}

// selfCoding is a struct that hides its fields, such as a time or a set of ids.
type selfCoding interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

func encodeStruct(b []byte, v reflect.Value) []byte {
	if self, ok := v.Addr().Interface().(selfCoding); ok {
		data, _ := self.MarshalBinary() // a failure shows when the other end decodes
		return append(binary.AppendUvarint(b, uint64(len(data))), data...)
	}
	for index := range v.NumField() {
		if field := v.Field(index); field.CanSet() {
			b = encode(b, field)
		}
	}
	return b
}

// Decode fills in what pointer points to. Byte slices in it share data's memory.
func Decode(data []byte, pointer any) error {
	d := decoder{data: data}
	if d.value(reflect.ValueOf(pointer).Elem()); d.broken || len(d.data) > 0 {
		return errors.New("malformed message")
	}
	return nil
}

type decoder struct {
	data   []byte
	broken bool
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

func (d *decoder) bytes(count uint64) (taken []byte) {
	if count > uint64(len(d.data)) {
		d.fail()
		return nil
	}
	taken, d.data = d.data[:count:count], d.data[count:]
	return taken
}

func (d *decoder) value(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.CanInt():
		zigzag := d.number()
		v.SetInt(int64(zigzag>>1) ^ -int64(zigzag&1))
	case v.CanUint():
		v.SetUint(d.number())
	case v.CanFloat():
		v.SetFloat(math.Float64frombits(d.number()))
	case kind == reflect.Bool:
		v.SetBool(d.number() != 0)
	case kind == reflect.String:
		v.SetString(string(d.bytes(d.number())))
	case kind == reflect.Pointer:
		if d.number() != 0 {
			v.Set(reflect.New(v.Type().Elem()))
			d.value(v.Elem())
		}
	case kind == reflect.Slice:
		d.slice(v)
	case kind == reflect.Array:
		for index := range v.Len() {
			d.value(v.Index(index))
		}
	default:
		d.fields(v)
	}
}

// slice grows with the elements that are really there, whatever count the message claims.
func (d *decoder) slice(v reflect.Value) {
	count := d.number()
	switch {
	case count == 0:
	case v.Type().Elem().Kind() == reflect.Uint8:
		v.SetBytes(d.bytes(count - 1))
	case count-1 > uint64(len(d.data)):
		d.fail()
	default:
		v.Set(reflect.MakeSlice(v.Type(), 0, int(min(count-1, 256))))
		for index := 0; uint64(index) < count-1 && !d.broken; index++ {
			v.Grow(1)
			v.SetLen(index + 1)
			d.value(v.Index(index))
		}
	}
}

func (d *decoder) fields(v reflect.Value) {
	if self, ok := v.Addr().Interface().(selfCoding); ok {
		if self.UnmarshalBinary(d.bytes(d.number())) != nil {
			d.fail()
		}
		return
	}
	for index := range v.NumField() {
		if field := v.Field(index); field.CanSet() {
			d.value(field)
		}
	}
}

// Fingerprint changes whenever the encoding of one of the values' types does. No type may contain itself.
func Fingerprint(values ...any) uint64 {
	hash := fnv.New64a()
	for _, value := range values {
		describe(hash, reflect.TypeOf(value))
	}
	return hash.Sum64()
}

func describe(w io.Writer, t reflect.Type) {
	_, _ = io.WriteString(w, t.Kind().String())
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		describe(w, t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if field.IsExported() {
				_, _ = io.WriteString(w, field.Name)
				describe(w, field.Type)
			}
		}
	}
}
