// Sending a node from one process to another.

package allocation

import (
	"errors"

	"glaunch/engine"
	"glaunch/launcher/internal/codec"
)

// EncodeNode returns a node, with its machine, in the form that DecodeNode reads.
func EncodeNode(node engine.Node) []byte { return codec.Encode(nil, &node) }

// DecodeNode reads what EncodeNode wrote.
func DecodeNode(data []byte) (node engine.Node, err error) {
	if codec.Decode(data, &node) != nil || node.Machine == nil {
		return node, errors.New("a node's description is damaged or comes from another version of glaunch")
	}
	return node, nil
}
