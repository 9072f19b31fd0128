package yamldoc

import (
	"bytes"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/shipyard-dev/shipyard/pkg/project/yamlstream"
)

const (
	maxDepth = yamlstream.MaxDepth
	// Aliases may add this much to a file, counted in values and in bytes of text.
	maxAliasValues = 1_000_000
	maxAliasBytes  = 64 << 20
)

// A Kind is the shape of a value.
type Kind int

// The kinds of value.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"nothing", "a single value", "a list", "a mapping"}[k]
}

// A Node is a value with its aliases and merge keys resolved.
type Node struct {
	Pos
	Kind Kind
	// Text is a scalar as it was typed.
	Text string
	// Quoted means that the scalar can only be a string.
	Quoted bool
	// Items holds a list's items, or the values of a mapping's Keys.
	Items []*Node
	Keys  []Text

	values, bytes, depth int
}

// A Text is a scalar and its position.
type Text struct {
	Pos
	Value string
}

// Given reports whether the file has the value.
func (t Text) Given() bool { return t.Line > 0 }

// Values drops the positions.
func Values(texts []Text) []string {
	values := make([]string, len(texts))
	for i, text := range texts {
		values[i] = text.Value
	}
	return values
}

// Get returns a mapping's value, or nil.
func (n *Node) Get(key string) *Node {
	if n != nil {
		if i := slices.IndexFunc(n.Keys, func(k Text) bool { return k.Value == key }); i >= 0 {
			return n.Items[i]
		}
	}
	return nil
}

// Parse returns a file's documents, without the empty ones. It returns false if it could not read them all.
func Parse(path string, content []byte, problems *Problems) ([]*Node, bool) {
	text := yamlstream.Text(content)
	// A failed export must not drop policies or scenarios in silence. A file of comments is meant.
	if len(bytes.TrimSpace(text)) == 0 {
		problems.Add(Pos{Path: path}, "this file is empty")
		return nil, false
	}
	c := converter{path: path, problems: problems}
	var documents []*Node
	for source, err := range yamlstream.Documents(text) {
		if err != nil {
			reportSyntax(path, text, err, problems)
			return documents, false
		}
		c.anchors = map[*yaml.Node]*Node{}
		node := c.convert(source, 0)
		if c.refused {
			return documents, false
		}
		if node.Kind != Null {
			documents = append(documents, node)
		}
	}
	return documents, true
}

type converter struct {
	path     string
	problems *Problems
	// anchors lets every alias share one node. It holds nil while that node is being converted.
	anchors                 map[*yaml.Node]*Node
	aliasValues, aliasBytes int
	refused                 bool
}

func (c *converter) refuse(n *Node, format string, args ...any) *Node {
	if !c.refused {
		c.problems.Add(n.Pos, format, args...)
	}
	c.refused = true
	return n
}

func (c *converter) convert(source *yaml.Node, depth int) *Node {
	n := &Node{Pos: Pos{c.path, source.Line, source.Column}, values: 1, bytes: len(source.Value)}
	if source.Kind == yaml.AliasNode {
		target := c.anchors[source.Alias]
		if target == nil {
			return c.refuse(n, "alias *%s refers to itself, or to another document", source.Value)
		}
		if c.aliasValues, c.aliasBytes = c.aliasValues+target.values,
			c.aliasBytes+target.bytes; c.aliasValues > maxAliasValues || c.aliasBytes > maxAliasBytes {
			return c.refuse(n, "aliases expand this file past the limit of %d values or %d MiB", maxAliasValues, maxAliasBytes>>20)
		}
		if depth += target.depth; depth <= maxDepth {
			return target
		}
	}
	if depth > maxDepth || c.refused {
		return c.refuse(n, "%v", yamlstream.ErrTooDeep)
	}
	switch source.Kind {
	case yaml.ScalarNode:
		n.Kind, n.Text = Scalar, source.Value
		n.Quoted = source.Style&^yaml.TaggedStyle != 0 || source.Style != 0 && source.Tag == "!!str"
		if !n.Quoted && slices.Contains([]string{"", "~", "null", "Null", "NULL"}, n.Text) {
			n.Kind = Null
		}
		if strings.ContainsRune(n.Text, 0) {
			c.problems.Add(n.Pos, "text cannot hold a NUL character")
		}
	case yaml.SequenceNode:
		n.Kind, n.Items = List, slices.Grow(n.Items, len(source.Content))
		for _, item := range source.Content {
			if n.Items = append(n.Items, c.convert(item, depth+1)); c.refused {
				break
			}
		}
	case yaml.MappingNode:
		n.Kind = Map
		c.convertEntries(n, source.Content, depth+1)
	}
	// An unquoted condition that starts with ! would otherwise lose its first word as a tag.
	if source.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(source.Tag, "!!") || source.Tag == "!" {
		c.problems.Add(n.Pos, "YAML reads %s as a tag; put a value that starts with ! in quotes", source.Tag)
	}
	for _, item := range n.Items {
		n.values, n.bytes, n.depth = n.values+item.values, n.bytes+item.bytes, max(n.depth, item.depth+1)
	}
	if source.Anchor != "" {
		c.anchors[source] = n
	}
	return n
}

func (c *converter) convertEntries(n *Node, content []*yaml.Node, depth int) {
	seen := make(map[string]int, len(content)/2)
	n.Keys, n.Items = slices.Grow(n.Keys, len(content)/2), slices.Grow(n.Items, len(content)/2)
	var merged []*Node
	for i := 0; i+1 < len(content); i += 2 {
		key, value := c.convert(content[i], depth), c.convert(content[i+1], depth)
		if c.refused {
			return
		}
		if key.Kind == List || key.Kind == Map {
			c.problems.Add(key.Pos, "a key must be a single value; put text that starts with { or [ in quotes")
			continue
		}
		if first, repeated := seen[key.Text]; repeated {
			c.problems.Add(key.Pos, "repeated key %q; it is first on line %d", key.Text, first)
			continue
		}
		seen[key.Text] = key.Line
		switch {
		case key.Text != "<<" || key.Quoted:
			n.Keys, n.Items = append(n.Keys, Text{key.Pos, key.Text}), append(n.Items, value)
		case value.Kind == List:
			merged = value.Items
		default:
			merged = []*Node{value}
		}
	}
	for _, base := range merged {
		if base.Kind != Map {
			c.problems.Add(base.Pos, "only a mapping can be merged with <<")
		}
		for i, key := range base.Keys {
			if _, overridden := seen[key.Value]; !overridden {
				seen[key.Value] = key.Line
				n.Keys, n.Items = append(n.Keys, key), append(n.Items, base.Items[i])
			}
		}
	}
}
