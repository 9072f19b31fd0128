package yamldoc

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
)

// An Entry is one key and value of a mapping whose keys are the user's own.
type Entry[T any] struct {
	Key   Text
	Value T
}

func (Entry[T]) entry() {}

var (
	entryType = reflect.TypeFor[interface{ entry() }]()
	nodeType  = reflect.TypeFor[*Node]()
	textType  = reflect.TypeFor[Text]()
)

// Decode fills a struct from a mapping, as far as it can.
//
// A field is tagged `yaml:"key"` or `yaml:"key,required"`, and a *Node field tagged `yaml:",self"`
// gets the mapping itself. A struct whose field is tagged `yaml:"key,short"` can be written as
// that field's scalar alone. Fields are Text, *Node, bool, int64, float64, structs, pointers to
// these, lists (for which one item may stand), and lists of Entry.
func Decode(n *Node, target any, problems *Problems) {
	decode(n, reflect.ValueOf(target).Elem(), "this", problems)
}

func decode(n *Node, v reflect.Value, name string, problems *Problems) {
	want := func(kind Kind) bool {
		if n.Kind != kind {
			problems.Add(n.Pos, "%s must be %v, but is %v", name, kind, n.Kind)
		}
		return n.Kind == kind
	}
	switch t := v.Type(); {
	case t == nodeType:
		v.Set(reflect.ValueOf(n))
	case t == textType:
		if want(Scalar) {
			v.Set(reflect.ValueOf(Text{n.Pos, n.Text}))
		}
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		decode(n, v.Elem(), name, problems)
	case t.Kind() == reflect.Slice && t.Elem().Implements(entryType):
		if n.Kind != Null && want(Map) {
			v.Set(reflect.MakeSlice(t, len(n.Keys), len(n.Keys)))
			for i, key := range n.Keys {
				v.Index(i).Field(0).Set(reflect.ValueOf(key))
				decode(n.Items[i], v.Index(i).Field(1), key.Value, problems)
			}
		}
	case t.Kind() == reflect.Slice:
		items := n.Items
		if n.Kind == Scalar || n.Kind == Map {
			items = []*Node{n}
		}
		v.Set(reflect.MakeSlice(t, len(items), len(items)))
		for i, item := range items {
			if decode(item, v.Index(i), "an item of "+name, problems); problems.full() {
				v.SetLen(i + 1)
				break
			}
		}
	case t.Kind() == reflect.Struct:
		s := shapeOf(t)
		if s.self != nil {
			v.FieldByIndex(s.self).Set(reflect.ValueOf(n))
		}
		if n.Kind == Scalar && s.short != nil {
			decode(n, v.FieldByIndex(s.short), name, problems)
		} else if want(Map) {
			s.decode(n, v, problems)
		}
	case want(Scalar):
		decodeScalar(n, v, name, problems)
	}
}

func decodeScalar(n *Node, v reflect.Value, name string, problems *Problems) {
	switch v.Kind() {
	case reflect.Bool:
		value, ok := n.Bool()
		if v.SetBool(value); !ok {
			problems.Add(n.Pos, "%s must be true or false, not %q", name, n.Text)
		}
	case reflect.Int64:
		value, err := strconv.ParseInt(n.Text, 10, 64)
		if v.SetInt(value); err != nil || value < 0 {
			problems.Add(n.Pos, "%s must be a whole number, 0 or more, not %q", name, n.Text)
		}
	case reflect.Float64:
		number, ok := n.Number()
		value, err := number.Float64()
		if v.SetFloat(value); !ok || err != nil {
			problems.Add(n.Pos, "%s must be a number, not %q", name, n.Text)
		}
	default:
		panic("yamldoc cannot decode a " + v.Type().String())
	}
}

// A shape is what a struct's tags say.
type shape struct {
	keys, required []string
	fields         map[string][]int
	self, short    []int
}

var shapes sync.Map

func shapeOf(t reflect.Type) *shape {
	if s, ok := shapes.Load(t); ok {
		return s.(*shape)
	}
	s := &shape{fields: map[string][]int{}}
	for _, field := range reflect.VisibleFields(t) {
		key, options, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if key != "" {
			s.keys, s.fields[key] = append(s.keys, key), field.Index
		}
		for option := range strings.SplitSeq(options, ",") {
			switch option {
			case "required":
				s.required = append(s.required, key)
			case "self":
				s.self = field.Index
			case "short":
				s.short = field.Index
			}
		}
	}
	shapes.Store(t, s)
	return s
}

func (s *shape) decode(n *Node, v reflect.Value, problems *Problems) {
	var hints []string
	for i, key := range n.Keys {
		index, known := s.fields[key.Value]
		if !known && problems.full() {
			continue
		}
		if !known {
			hint := suggest.Hint(key.Value, s.keys)
			if hints = append(hints, hint); n.Items[i].Kind == Null && strings.Contains(key.Value, " ") {
				hint = "; inside { }, put text that has a comma in quotes"
			}
			problems.Add(key.Pos, "unknown field %q%s", key.Value, hint)
			continue
		}
		decode(n.Items[i], v.FieldByIndex(index), key.Value, problems)
	}
	for _, key := range s.required {
		if value := n.Get(key); value == nil && !slices.Contains(hints, suggest.Hint(key, []string{key})) {
			problems.Add(n.Pos, "missing field %q", key)
		} else if value != nil && value.Kind == Scalar && strings.TrimSpace(value.Text) == "" {
			problems.Add(value.Pos, "%s is empty", key)
		}
	}
}
