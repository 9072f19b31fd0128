// Package starter makes a first project from a database's schema. It reads no row of the user's.
package starter

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/tools/txtar"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// Agent is the name of the project's agent.
const Agent = "assistant"

// mostTools keeps the first prompt small.
const mostTools = 10

var (
	//go:embed tables.sql
	tablesQuery string
	//go:embed project.txtar
	projectFiles string

	notInName = lazy.Regexp(`[^a-z0-9]+`)
)

type table struct {
	Name, SQLName string
	// Columns are quoted for SQL, and leave out those that look like secrets.
	Columns []string
	// Key is empty unless every column of the primary key has a type that an example can be given for.
	Key []keyColumn
}

type keyColumn struct{ Name, SQLName, Type, Arg string }

type tool struct {
	table
	Tool string
}

// Connect reaches the user's database.
func Connect(ctx context.Context, url string) (*pgx.Conn, error) {
	cfg, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, errors.New("--from-db needs a URL such as postgres://user@host/database") // The error would quote the password.
	}
	if cfg.ConnectTimeout == 0 {
		cfg.ConnectTimeout = 15 * time.Second
	}
	conn, err := pgx.ConnectConfig(ctx, cfg)
	if err != nil {
		return nil, &Unreachable{err}
	}
	return conn, nil
}

// FromDatabase returns a project's files by name. With no schemas it reads them all.
func FromDatabase(ctx context.Context, url string, schemas []string) (map[string][]byte, error) {
	conn, err := Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	cfg := conn.Config()
	scope, err := scopeOf(ctx, conn, schemas)
	if err != nil {
		return nil, err
	}
	secrets, err := findSecrets(ctx, conn)
	if err != nil {
		return nil, &Unreachable{err}
	}
	var collation string
	if err := conn.QueryRow(ctx, "select "+pgtext.ReadCollation).Scan(&collation); err != nil {
		return nil, &Unreachable{err}
	}
	if pgtext.Language(collation) == pgtext.ByteOrder {
		collation = ""
	}
	rows, _ := conn.Query(ctx, tablesQuery, mostTools, secrets.ids, scope.withoutTools())
	tables, err := pgx.CollectRows(rows, pgx.RowToStructByPos[table])
	if err != nil {
		return nil, &Unreachable{err}
	}
	if len(tables) == 0 {
		return nil, fmt.Errorf("database %q has no tables", cfg.Database)
	}
	schema, err := scope.dump(ctx, conn, url)
	if err != nil {
		return nil, &Unreachable{err}
	}
	files := map[string][]byte{"db/schema.sql": schema}
	data := map[string]any{
		"Name":      identifier(cfg.Database, nil),
		"Agent":     Agent,
		"Tools":     toolsFor(tables),
		"Sensitive": secrets.names,
		"Collation": collation,
		"Supabase":  scope.supabase,
	}
	for _, file := range txtar.Parse([]byte(projectFiles)).Files {
		var content bytes.Buffer
		// JSON is YAML too, and keeps any name from breaking the file.
		parsed := template.Must(
			template.New("").
				Funcs(template.FuncMap{"json": exact.String, "statement": statement, "example": example}).
				Parse(string(file.Data)),
		)
		if err := parsed.Execute(&content, data); err != nil {
			return nil, err
		}
		files[file.Name] = content.Bytes()
	}
	return files, nil
}

// Unreachable means that the database, or the program that dumps it, failed.
type Unreachable struct{ error }

func toolsFor(tables []table) []tool {
	var tools []tool
	var taken []string
	for _, t := range tables {
		name, verb := identifier(t.Name, taken), ".list"
		taken = append(taken, name)
		var args []string
		for i := range t.Key {
			t.Key[i].Arg, verb = identifier(t.Key[i].Name, args), ".get"
			args = append(args, t.Key[i].Arg)
		}
		tools = append(tools, tool{t, name + verb})
	}
	return tools
}

// identifier makes a name that suits a tool or an argument, and is not taken.
func identifier(name string, taken []string) string {
	name = strings.Trim(notInName().ReplaceAllString(strings.ToLower(name), "_"), "_")
	if name = name[:min(len(name), 50)]; name == "" || name[0] <= '9' {
		name = "x" + name
	}
	for base, n := name, 2; slices.Contains(taken, name); n++ {
		name = fmt.Sprintf("%s_%d", base, n)
	}
	return name
}

func statement(t tool) string {
	sql := "select " + strings.Join(t.Columns, ", ") + " from " + t.SQLName
	if len(t.Key) == 0 {
		// Any row can be sorted as text, so the same 20 come first each time.
		return sql + " order by row(" + strings.Join(t.Columns, ", ") + ")::text limit 20"
	}
	var conditions []string
	for _, column := range t.Key {
		conditions = append(conditions, column.SQLName+" = @"+column.Arg)
	}
	return sql + " where " + strings.Join(conditions, " and ")
}

func example(t tool) map[string]any {
	args := map[string]any{}
	for _, column := range t.Key {
		args[column.Arg] = map[string]any{"integer": 1, "string": "example", "uuid": "00000000-0000-0000-0000-000000000001"}[column.Type]
	}
	return args
}
