package source

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// Each of these is a shipyard.yaml that the bundler reads, so its schema has to be found.
func TestTheSchemaIsFoundInEverySpelling(t *testing.T) {
	for name, content := range map[string]string{
		"plain":                   "database: {schema: s.sql}",
		"after an empty document": "---\n# note\n---\ndatabase: {schema: s.sql}",
		"JSON with an emoji":      `{"invariants": [{"label": "\ud83d\ude00"}], "database": {"schema": "s.sql"}}`,
		"a byte-order mark":       "\uFEFFdatabase:\r\n  schema: .\\s.sql\r\n",
		"an alias in a merge":     "name: &s s.sql\ndatabase: {<<: {schema: *s}}",
	} {
		dir := t.TempDir()
		err := errors.Join(
			os.WriteFile(filepath.Join(dir, "shipyard.yaml"), []byte(content), 0o644),
			os.WriteFile(filepath.Join(dir, "s.sql"), nil, 0o644),
		)
		if err != nil {
			t.Fatal(err)
		}
		p, err := Collect(dir, nil)
		if err != nil {
			t.Fatal(err)
		}
		if files := p.GetDatabaseFiles(); len(files) != 1 || files[0].GetPath() != "s.sql" || len(p.GetProblems()) > 0 {
			t.Errorf("%s: found %v, with problems %v", name, files, p.GetProblems())
		}
	}
}
