package project

import (
	"encoding/json"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/shipyard-dev/shipyard/examples"
	"github.com/shipyard-dev/shipyard/pkg/project/docpath"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// mutations changes a document in one place at a time, and puts it back.
func mutations(n *yamldoc.Node, try func()) {
	whole := *n
	for _, other := range []yamldoc.Node{{}, {Kind: yamldoc.Scalar, Text: "text"}, {Kind: yamldoc.Scalar, Text: "-1"}, {Kind: yamldoc.Scalar, Text: "yes"}, {Kind: yamldoc.List}, {Kind: yamldoc.Map}} {
		*n = other
		try()
	}
	for i := range whole.Keys {
		n.Keys, n.Items = slices.Delete(slices.Clone(whole.Keys), i, i+1), slices.Delete(slices.Clone(whole.Items), i, i+1)
		try()
		n.Keys, n.Items = slices.Clone(whole.Keys), whole.Items
		n.Keys[i].Value += "_misspelt"
		try()
	}
	*n = whole
	for _, item := range n.Items {
		mutations(item, try)
	}
}

func TestSchemasAcceptWhatTheLoaderDoes(t *testing.T) {
	verdicts := map[bool]int{}
	for _, format := range Formats() {
		encoded, _ := json.Marshal(format.Schema())
		decoded, _ := jsonschema.UnmarshalJSON(strings.NewReader(string(encoded)))
		compiler := jsonschema.NewCompiler()
		if err := compiler.AddResource("urn:schema", decoded); err != nil {
			t.Fatal(err)
		}
		schema := compiler.MustCompile("urn:schema")
		contents := []string{}
		if format.Name == "server" {
			contents = append(contents, "{name: desk, tools: [a], knowledge: [b, {source: c, top_k: 2}], port: 80, auto_run: true}")
		}
		if format.Name == "fixture" {
			contents = append(contents, "{members: [{id: 1}], fixture: gold, sql: [select 1]}")
		}
		_ = fs.WalkDir(examples.CreditUnion, ".", func(name string, _ fs.DirEntry, _ error) error {
			if content, _ := fs.ReadFile(examples.CreditUnion, name); docpath.Matches(format.Globs[0], name) {
				contents = append(contents, string(content))
			}
			return nil
		})
		if len(contents) == 0 {
			t.Errorf("no file matches %s", format.Globs[0])
		}
		for _, content := range contents {
			documents, _ := yamldoc.Parse("file", []byte(content), &yamldoc.Problems{})
			document := documents[0]
			mutations(document, func() {
				problems := &yamldoc.Problems{}
				if document.Kind != yamldoc.Null {
					yamldoc.Decode(document, reflect.New(format.holds).Interface(), problems)
				}
				err := schema.Validate(document.JSON(nil))
				if verdicts[err == nil]++; (err == nil) != (len(problems.List()) == 0) {
					t.Fatalf("%s\nthe loader: %v\nthe schema: %v", document.Flow(), problems.List(), err)
				}
			})
		}
	}
	if verdicts[true] < 1000 || verdicts[false] < 1000 {
		t.Errorf("%d documents were accepted and %d refused", verdicts[true], verdicts[false])
	}
}
