package exact

import (
	"strings"

	"github.com/tidwall/gjson"
)

// Set gives a document another value at a path of plain keys and indexes, such as messages.2.content.
// Every other byte stays, since the order of a schema's properties matters to a model.
func Set(document, path, valueJSON string) string {
	if old := gjson.Get(document, path); old.Exists() {
		return document[:old.Index] + valueJSON + document[old.Index+len(old.Raw):]
	}
	dot := strings.LastIndexByte(path, '.')
	member := String(path[dot+1:]) + ":" + valueJSON
	if dot < 0 {
		return withMember(document, member)
	}
	return Set(document, path[:dot], withMember(gjson.Get(document, path[:dot]).Raw, member))
}

// withMember takes anything but an object for an empty one.
func withMember(object, member string) string {
	rest, ok := strings.CutPrefix(strings.TrimSpace(object), "{")
	if !ok || strings.TrimSpace(rest) == "}" {
		return "{" + member + "}"
	}
	return "{" + member + "," + rest
}
