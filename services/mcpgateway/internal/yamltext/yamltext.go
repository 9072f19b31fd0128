// Package yamltext turns a tool's argument into a project file that a person would want to keep.
package yamltext

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/project/yamlstream"
)

// A Source is the text of a YAML file. In JSON it is that text, an object, or a list of objects that
// become its documents. Numbers keep their digits, and keys their order.
type Source struct{ Text string }

// UnmarshalJSON also converts a string that holds JSON, which is how some clients send any object.
func (s *Source) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &s.Text) == nil {
		if data = []byte(s.Text); !json.Valid(data) {
			return nil
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	root, err := read(decoder, 0)
	if err != nil {
		return err
	}
	documents := []*yaml.Node{root}
	if root.Kind == yaml.SequenceNode {
		documents = root.Content
	}
	texts := make([]string, len(documents))
	for i, document := range documents {
		text, err := yaml.Dump(document, yaml.WithIndent(2), yaml.WithLineWidth(-1))
		if err != nil {
			return err
		}
		texts[i] = string(text)
	}
	s.Text = strings.Join(texts, "---\n")
	return nil
}

// Only ordinary words and prose go without quotes, so that no reader takes text for anything else.
var (
	prose   = lazy.Regexp(`^[A-Za-z][ -~\n]*$`)
	keyword = lazy.Regexp(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
)

func read(decoder *json.Decoder, depth int) (*yaml.Node, error) {
	if depth > yamlstream.MaxDepth+1 {
		return nil, yamlstream.ErrTooDeep
	}
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
	switch token := token.(type) {
	case nil:
		node.Value = "null"
	case string:
		if node.Tag = "!!str"; !prose().MatchString(token) || keyword().MatchString(token) || strings.HasSuffix(token, "\n\n") {
			node.Style = yaml.DoubleQuotedStyle
		}
	case json.Delim:
		if node.Kind, node.Value = yaml.SequenceNode, ""; token == '{' {
			node.Kind = yaml.MappingNode
		}
		for decoder.More() {
			child, err := read(decoder, depth+1)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = decoder.Token()
	}
	return node, err
}

// Name is the value of the first document's name key.
func (s Source) Name() (string, error) {
	for document, err := range yamlstream.Documents(yamlstream.Text([]byte(s.Text))) {
		if err != nil {
			return "", err
		}
		for i := 0; document.Kind == yaml.MappingNode && i < len(document.Content); i += 2 {
			if document.Content[i].Value == "name" {
				return document.Content[i+1].Value, nil
			}
		}
		break
	}
	return "", errors.New("it needs a name")
}

// Find gives the document, from 0, and the path in it of what starts at or last before a place.
func (s Source) Find(line, column int) (document int, path string) {
	var visit func(index int, node *yaml.Node, at string)
	visit = func(index int, node *yaml.Node, at string) {
		if node.Line > line || node.Line == line && node.Column > column {
			return
		}
		document, path = index, at
		for i, child := range node.Content {
			if node.Kind == yaml.MappingNode {
				visit(index, child, at+"."+node.Content[i-i%2].Value)
			} else {
				visit(index, child, fmt.Sprintf("%s[%d]", at, i))
			}
		}
	}
	index := 0
	for node, err := range yamlstream.Documents(yamlstream.Text([]byte(s.Text))) {
		if err != nil {
			return index, ""
		}
		if node.Line > line {
			break
		}
		visit(index, node, "")
		index++
	}
	return document, path
}
