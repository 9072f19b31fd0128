// Package plainjson turns API messages into JSON that suits people, scripts and models: field names as
// in the contract, numbers as numbers, enums without their prefix, and JSON fields as JSON.
package plainjson

import (
	"encoding/json"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// Of returns a value for encoding/json. A field named x_json becomes x.
func Of(m proto.Message) map[string]any {
	message, object := m.ProtoReflect(), map[string]any{}
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		name, value := string(field.Name()), message.Get(field)
		switch short, isJSON := strings.CutSuffix(name, "_json"); {
		case field.HasPresence() && !message.Has(field):
		case isJSON && json.Valid([]byte(value.String())):
			object[short] = json.RawMessage(value.String())
		case isJSON:
			object[short] = nil
		case field.IsList():
			list := make([]any, value.List().Len())
			for i := range list {
				list[i] = single(field, value.List().Get(i))
			}
			object[name] = list
		case field.IsMap():
			entries := map[string]any{}
			value.Map().Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
				entries[key.String()] = single(field.MapValue(), value)
				return true
			})
			object[name] = entries
		default:
			object[name] = single(field, value)
		}
	}
	return object
}

func single(field protoreflect.FieldDescriptor, value protoreflect.Value) any {
	switch field.Kind() {
	case protoreflect.MessageKind:
		if t, ok := value.Message().Interface().(*timestamppb.Timestamp); ok {
			return t.AsTime().Format(time.RFC3339Nano)
		}
		if change, ok := value.Message().Interface().(*twinv1.Change); ok {
			return ofChange(change)
		}
		return Of(value.Message().Interface())
	case protoreflect.EnumKind:
		return enumName(field.Enum(), value.Enum())
	}
	return value.Interface()
}

// ofChange has each side of a row as an object, as an attempt's changes do.
func ofChange(change *twinv1.Change) map[string]any {
	object := map[string]any{"table": change.GetTable(), "change": Enum(change.GetKind())}
	for side, row := range map[string]*twinv1.Row{"before": change.GetBefore(), "after": change.GetAfter()} {
		values := map[string]*string{}
		for i, cell := range row.GetCells() {
			values[change.GetColumns()[i]], object[side] = cell.Text, values
		}
	}
	return object
}

// Enum spells a value for users: a verdict or a container's state in upper case, any other in lower, and none as "".
func Enum(value protoreflect.Enum) string { return enumName(value.Descriptor(), value.Number()) }

func enumName(enum protoreflect.EnumDescriptor, number protoreflect.EnumNumber) string {
	value := enum.Values().ByNumber(number)
	if value == nil || number == 0 {
		return ""
	}
	name := strings.TrimPrefix(string(value.Name()), strings.TrimSuffix(string(enum.Values().Get(0).Name()), "UNSPECIFIED"))
	if enum.Name() == "Verdict" || enum.Name() == "ContainerState" {
		return name
	}
	return strings.ToLower(name)
}
