package compile

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// A schema answers questions about the project's database, for one compilation. If the database did
// not load, that is the one problem reported, and every question about it is skipped.
type schema struct {
	ctx      context.Context
	pool     *twins.Client
	problems *yamldoc.Problems
	database *twinv1.Database
	// now is the project's time, or empty. withClock is nil until a scenario needs a clock.
	now       string
	withClock *twinv1.Database
	// session holds only the settings of database.session.
	session bundle.Database
	// definitions has the SQL of the project's views and functions by name, once it is needed.
	definitions map[string][]storedSQL
	tables      map[string]*twinv1.Table
	columns     map[string]bool
	twin        *twins.Twin
	// conn is nil if the database did not load.
	conn     *pgtext.Conn
	probes   map[[2]string][]probe
	fixtures map[string]project.Fixture
	rules    map[*twinv1.Table]*tableRules
	// answers has the first row of each query that was asked of the seed.
	answers map[string][]string
	// err is the first failure of the infrastructure.
	err error
}

// A probe is a place whose value Postgres is asked to accept.
type probe struct {
	at     yamldoc.Pos
	column *twinv1.Column
}

func openSchema(
	ctx context.Context,
	pool *twins.Client,
	source *bundlerv1.Source,
	config *project.Config,
	problems *yamldoc.Problems,
) *schema {
	s := &schema{ctx: ctx, pool: pool, problems: problems, tables: map[string]*twinv1.Table{}, probes: map[[2]string][]probe{}}
	s.fixtures, s.rules, s.answers = map[string]project.Fixture{}, map[*twinv1.Table]*tableRules{}, map[string][]string{}
	s.session, s.database = config.Session(), config.TwinDatabase(source.GetDatabaseFiles())
	if platform := config.Database.Platform; !slices.Contains([]string{"", project.Supabase, project.NoPlatform}, platform.Value) {
		problems.Add(platform.Pos, "platform is %s or %s, not %q", project.Supabase, project.NoPlatform, platform.Value)
	}
	// A project with no database gets an empty one, but only if its settings could be read.
	if len(source.GetDatabaseFiles()) == 0 && (config.Node == nil || config.Node.Get("database") != nil) {
		if len(config.Database.Schema) > 0 && len(source.GetProblems()) == 0 {
			problems.Add(config.Database.Schema[0].Node.Pos, "the schema's files were not sent with the project")
		}
		return s
	}
	prepared, err := pool.Prepare(ctx, &twinv1.PrepareRequest{Database: s.database})
	if err != nil {
		s.err = errors.New(status.Convert(err).Message())
		return s
	}
	if failure := prepared.GetFailure(); failure != nil {
		problems.Add(yamldoc.Pos{Path: failure.GetPath(), Line: int(failure.GetLine())}, "%s", failure.GetMessage())
		return s
	}
	for _, table := range prepared.GetCatalog().GetTables() {
		s.tables[table.GetName()] = table
	}
	if s.twin, s.err = s.pool.Open(ctx, &twinv1.Open{Database: s.database, Key: twins.CheckKey()}); s.err == nil {
		s.conn, s.err = s.twin.Conn(ctx)
	}
	return s
}

func (s *schema) loaded() bool { return s.conn != nil && s.err == nil }

// table looks up a table or view that an assertion reads.
func (s *schema) table(name text) *twinv1.Table {
	table := s.find(name)
	if table.GetKind() == twinv1.TableKind_TABLE_KIND_VIEW {
		s.refuseHiddenRows(name.Pos, "table "+table.GetSqlName())
	}
	return table
}

func (s *schema) find(name text) *twinv1.Table {
	table := s.tables[name.Value]
	if table == nil {
		table = s.tables[strings.TrimPrefix(name.Value, "public.")]
	}
	if table == nil && s.loaded() && name.Given() {
		s.problems.Add(name.Pos, "unknown table %q%s", name.Value, suggest.Hint(name.Value, slices.Collect(maps.Keys(s.tables))))
	}
	return table
}

// written looks up a table whose changes a diff can show.
func (s *schema) written(name text) *twinv1.Table {
	table := s.find(name)
	if table.GetKind() == twinv1.TableKind_TABLE_KIND_VIEW {
		s.problems.Add(
			name.Pos,
			"%q is a view or a foreign table, which has no rows of its own; name the table that holds them",
			name.Value,
		)
		return nil
	}
	return table
}

func findColumn(table *twinv1.Table, name string) *twinv1.Column {
	if i := slices.IndexFunc(table.GetColumns(), func(c *twinv1.Column) bool { return c.GetName() == name }); i >= 0 {
		return table.GetColumns()[i]
	}
	return nil
}

func columnNames(table *twinv1.Table) []string {
	var names []string
	for _, column := range table.GetColumns() {
		names = append(names, column.GetName())
	}
	return names
}

func (s *schema) column(table *twinv1.Table, name text) *twinv1.Column {
	column := findColumn(table, name.Value)
	if column == nil && name.Given() {
		s.problems.Add(
			name.Pos,
			"unknown column %q of table %q%s",
			name.Value,
			table.GetName(),
			suggest.Hint(name.Value, columnNames(table)),
		)
	}
	return column
}

// everyColumn has each column as COLUMN and as TABLE.COLUMN.
func (s *schema) everyColumn() map[string]bool {
	if s.columns == nil {
		s.columns = map[string]bool{}
		for name, table := range s.tables {
			for _, column := range columnNames(table) {
				s.columns[column], s.columns[name+"."+column] = true, true
			}
		}
	}
	return s.columns
}

// describe prepares SQL. It returns neither a description nor a fault if it could not ask.
func (s *schema) describe(sql string) (*pgconn.StatementDescription, *pgconn.PgError) {
	if !s.loaded() {
		return nil, nil
	}
	guarded := s.conn.InTransaction()
	if guarded {
		s.script("savepoint describing")
	}
	description, err := s.conn.Describe(s.ctx, sql)
	fault := pgtext.QueryFault(err)
	switch {
	case err == nil:
		return description, nil
	case fault == nil:
		s.err = err
	case guarded:
		s.script("rollback to describing")
	}
	return nil, fault
}

// labels lists the values of an enum, by the type's name or number, and nothing for any other type.
func (s *schema) labels(sqlType string) (labels []string) {
	if !s.loaded() {
		return nil
	}
	results, err := s.conn.Run(
		s.ctx,
		pgtext.SQL("select enumlabel from pg_catalog.pg_enum where enumtypid = $1::regtype", sqlType),
	)
	if err != nil {
		if pgtext.QueryFault(err) == nil {
			s.err = err
		}
		return nil
	}
	for _, row := range results[0].Rows {
		labels = append(labels, string(row[0]))
	}
	return labels
}

func (s *schema) script(sql string) {
	if s.loaded() {
		s.err = s.conn.Script(s.ctx, sql)
	}
}

func (s *schema) reportSQL(at yamldoc.Pos, fault *pgconn.PgError) {
	hint := ""
	if _, name, ok := strings.Cut(fault.Message, `"`); ok && fault.Code == "42P01" {
		name, _, _ = strings.Cut(name, `"`)
		hint = suggest.Hint(name, slices.Collect(maps.Keys(s.tables)))
	} else if fault.Hint != "" {
		hint = ". " + fault.Hint
	}
	s.problems.Add(at, "the SQL does not fit the schema: %s%s", fault.Message, hint)
}

// query checks SQL that must be one query without arguments. The description may be nil.
func (s *schema) query(source text) (string, *pgconn.StatementDescription) {
	statements := sqltext.Split(source.Value)
	if len(statements) != 1 {
		if source.Given() {
			s.problems.Add(source.Pos, "this must be one query, and is %d", len(statements))
		}
		return "", nil
	}
	sql := statements[0].SQL
	description, fault := s.describe(sql)
	if fault != nil {
		s.reportSQL(source.Pos, fault)
	} else if description != nil && (!reads(sql) || len(description.ParamOIDs) > 0) {
		s.problems.Add(source.Pos, "this must be a query that only reads, and takes no arguments")
	} else if description != nil {
		s.refuseHiddenRows(source.Pos, sql)
	}
	return sql, description
}

func reads(sql string) bool {
	words := sqltext.Keywords(sql, 1)
	return len(words) == 1 && slices.Contains([]string{"SELECT", "WITH", "VALUES", "TABLE"}, words[0])
}

// probe has Postgres run a one-argument query later, with all the others in one round trip.
func (s *schema) probe(sql, value string, at yamldoc.Pos, column *twinv1.Column) {
	key := [2]string{sql, value}
	s.probes[key] = append(s.probes[key], probe{at, column})
}

func (s *schema) close() error {
	if s.twin == nil {
		return s.err
	}
	defer s.twin.Release(s.ctx)
	if len(s.probes) == 0 || s.err != nil {
		return s.err
	}
	keys := slices.Collect(maps.Keys(s.probes))
	request := &twinv1.Inspect{}
	for _, key := range keys {
		request.Queries = append(request.Queries, &twinv1.Statement{Sql: key[0], Args: []*twinv1.Cell{{Text: &key[1]}}})
	}
	response, err := s.twin.Inspect(request)
	for i, result := range response.GetResults() {
		for _, p := range s.probes[keys[i]] {
			if result.GetError() != "" {
				s.problems.Add(
					p.at,
					"this does not fit column %q: %s%s",
					p.column.GetName(),
					result.GetError(),
					suggest.Hint(keys[i][1], s.labels(p.column.GetSqlType())),
				)
			}
		}
	}
	return err
}
