// Decoding a cluster file's JSON strictly, with errors that name the line.

package allocation

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
)

func decodeCluster(data []byte) (clusterEntry, error) {
	var cluster clusterEntry
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if bytes.IndexByte(data, 0) >= 0 {
		return cluster, errors.New("it is UTF-16 or not text; save it as UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&cluster); err != nil {
		return cluster, explainJSON(data, err)
	}
	if rest := bytes.TrimLeft(data[decoder.InputOffset():], " \t\r\n"); len(rest) > 0 {
		return cluster, fmt.Errorf("line %d: text follows the closing brace; remove it", lineAt(data, len(data)-len(rest)))
	}
	return cluster, refuseRepeatedFields(data)
}

func explainJSON(data []byte, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d is not valid JSON: %w", lineAt(data, int(syntax.Offset)-1), err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("line %d: %s has a JSON %.40s where %s belongs",
			lineAt(data, int(wrong.Offset)-1), strings.TrimSuffix("the file's "+wrong.Field, "'s "), wrong.Value, formOf(wrong.Type))
	}
	if field, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return fmt.Errorf("line %d: there is no field %.60s; glaunchctl topology --json prints a valid file",
			lineAt(data, bytes.Index(data, []byte(field))), field)
	}
	if errors.Is(err, io.EOF) {
		return errors.New("it is empty; glaunchctl topology --json prints a valid file")
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it ends before its last brace is closed")
	}
	return err
}

func formOf(expected reflect.Type) string {
	switch expected.Kind() {
	case reflect.String:
		return `quoted text, such as "0-3",`
	case reflect.Slice:
		return "a list in [ ]"
	case reflect.Struct:
		return "an object in { }"
	case reflect.Bool:
		return "true or false"
	default:
		return "a whole number"
	}
}

// refuseRepeatedFields scans valid JSON. The decoder would let a field's last value win in silence.
func refuseRepeatedFields(data []byte) error {
	var open []map[string]bool // the fields met in each object that is still open
	var lastText []byte
	for at := 0; at < len(data); at++ {
		switch data[at] {
		case '{':
			open = append(open, map[string]bool{})
		case '}':
			open = open[:len(open)-1]
		case '"':
			end := closingQuote(data, at)
			lastText, at = data[at+1:end], end
		case ':':
			field, met := strings.ToLower(string(lastText)), open[len(open)-1]
			if met[field] {
				return fmt.Errorf("line %d: %s is given twice; keep one", lineAt(data, at), strconv.Quote(field))
			}
			met[field] = true
		}
	}
	return nil
}

func closingQuote(data []byte, opening int) int {
	at := opening + 1
	for ; data[at] != '"'; at++ {
		if data[at] == '\\' {
			at++
		}
	}
	return at
}

func lineAt(data []byte, offset int) int {
	return 1 + bytes.Count(data[:max(0, min(offset, len(data)))], []byte("\n"))
}
