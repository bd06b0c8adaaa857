package codec

// This file is the one version scheme of everything that is encoded.

import (
	"hash/fnv"
	"reflect"
	"slices"
)

// form changes when the same types come to be written in another way.
const form = 2

// Fingerprint changes whenever the encoding of one of the values' types does, or the name of a field.
func Fingerprint(values ...any) uint64 {
	l := layout{text: append(make([]byte, 0, 1024), form)}
	for _, value := range values {
		l.describe(reflect.TypeOf(value))
	}
	hash := fnv.New64a()
	_, _ = hash.Write(l.text)
	return hash.Sum64()
}

type layout struct {
	text    []byte
	structs []reflect.Type // described already
}

func (l *layout) describe(t reflect.Type) {
	l.text = append(l.text, byte(t.Kind()))
	switch t.Kind() {
	case reflect.Array:
		l.text = append(l.text, byte(t.Len()))
		fallthrough
	case reflect.Pointer, reflect.Slice:
		l.describe(t.Elem())
	case reflect.Struct:
		l.describeFields(t)
	}
}

func (l *layout) describeFields(t reflect.Type) {
	if index := slices.Index(l.structs, t); index >= 0 {
		l.text = append(l.text, '#', byte(index))
		return
	}
	l.structs = append(l.structs, t)
	for index := range t.NumField() {
		if field := t.Field(index); field.IsExported() {
			l.text = append(l.text, field.Name...)
			l.describe(field.Type)
		}
	}
	l.text = append(l.text, '}')
}
