// Decoding a cluster file's JSON strictly, with errors that name the line.

package allocation

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"glaunch/launcher/internal/sys/text"
)

func decodeCluster(data []byte) (clusterEntry, error) {
	var cluster clusterEntry
	data = bytes.TrimPrefix(data, []byte(text.ByteOrderMark))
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
	return cluster, refuseRepeatedFields(json.NewDecoder(bytes.NewReader(data)), data)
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

// refuseRepeatedFields reads one value that is known to be valid. Decode lets a field's last value win in silence.
func refuseRepeatedFields(tokens *json.Decoder, data []byte) error {
	opening, _ := tokens.Token()
	if _, nests := opening.(json.Delim); !nests {
		return nil
	}
	met := map[string]bool{}
	for tokens.More() {
		if opening == json.Delim('{') {
			name, _ := tokens.Token()
			field := strings.ToLower(fmt.Sprint(name))
			if met[field] {
				return fmt.Errorf("line %d: %q is given twice; keep one", lineAt(data, int(tokens.InputOffset())), field)
			}
			met[field] = true
		}
		if err := refuseRepeatedFields(tokens, data); err != nil {
			return err
		}
	}
	_, err := tokens.Token()
	return err
}

func lineAt(data []byte, offset int) int {
	return 1 + bytes.Count(data[:max(0, min(offset, len(data)))], []byte("\n"))
}
