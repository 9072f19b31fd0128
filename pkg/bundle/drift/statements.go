package drift

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
)

type ownedQuery struct {
	sql, owner string
	// standalone means that it depends on nothing that an earlier step makes.
	standalone bool
	// ofScript means that nothing has shown it to prepare, since a script may never run it.
	ofScript bool
}

var (
	literalQuery = lazy.Regexp(
		`(?s)\bdb\s*\.\s*query\s*\(\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`" + `)\s*[,)]`,
	)
	unescape = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\"`, `"`, `\'`, `'`, `\\`, `\`)
)

func queries(b *bundle.Bundle) (all []ownedQuery) {
	for _, tool := range b.Tools {
		standalone := true
		add := func(sql string) {
			all = append(all, ownedQuery{sql, "tool " + tool.Name, standalone, tool.Script != ""})
			standalone = standalone && !sqltext.PreparesGround(sql)
		}
		for _, step := range tool.SQL {
			add(step.SQL)
		}
		for _, match := range literalQuery().FindAllStringSubmatch(tool.Script, -1) {
			n := 0
			add(sqltext.ReplaceParams(unescape.Replace(match[1][1:len(match[1])-1]), func(string) string {
				n++
				return "$" + strconv.Itoa(n)
			}))
		}
	}
	for _, policy := range b.Policies {
		for _, name := range slices.Sorted(maps.Keys(policy.Facts)) {
			all = append(all, ownedQuery{policy.Facts[name].SQL, "policy " + policy.Name, true, false})
		}
	}
	return all
}

// anyCaller can be cast to a number or a UUID, as a planner may do with a caller's setting.
const anyCaller = "00000000000000000000000000000000"

// tryStatements says why the bundle's SQL would not run, without running it. It needs an open transaction,
// and leaves that as it was.
func tryStatements(ctx context.Context, conn *pgtext.Conn, b *bundle.Bundle) (broken []string, err error) {
	set := func(name, value string) pgtext.Statement {
		return pgtext.SQL("select pg_catalog.set_config($1, $2, true)", name, value)
	}
	session := []pgtext.Statement{pgtext.Undo}
	if b.Database.Role != "" {
		session = append(session, set("role", b.Database.Role))
	}
	for name, value := range b.Database.Settings {
		if b.Database.Setting(name) == value {
			session = append(session, set(name, value))
		} else if strings.Contains(name, ".") {
			session = append(session, set(name, anyCaller))
		}
	}
	if _, err := conn.Run(ctx, pgtext.Mark); err != nil {
		return nil, err
	}
	all := queries(b)
	if _, err := conn.Run(ctx, session...); pgtext.QueryFault(err) != nil {
		all = nil
		broken = []string{"the session's role cannot be taken on the live database: " + pgtext.QueryFault(err).Message}
	}
	t := checker{conn, session, map[string][][][]byte{}}
	for _, query := range all {
		if !query.standalone {
			continue
		}
		problem, err := t.try(ctx, query)
		if err != nil {
			return nil, err
		}
		if problem != "" {
			broken = append(broken, problem)
		}
	}
	_, err = conn.Run(ctx, pgtext.Undo)
	return slices.Compact(broken), err
}

// A checker usually takes two round trips for a statement, since the database may be far away.
type checker struct {
	conn *pgtext.Conn
	// restart undoes a failure, frees the tables' locks, and takes the tools' role and settings again.
	restart []pgtext.Statement
	// types has the names for each list of parameter types.
	types map[string][][][]byte
}

func (t checker) try(ctx context.Context, query ownedQuery) (problem string, err error) {
	lacks := query.owner + " needs a grant that its role lacks on the live database: "
	description, err := t.conn.Describe(ctx, query.sql)
	if err == nil {
		var sequence string
		if sequence, err = t.plan(ctx, query.sql, description.ParamOIDs); sequence != "" {
			return lacks + "permission denied for sequence " + sequence, nil
		}
	}
	// Any other fault is no problem, since not every statement can be explained.
	switch fault := pgtext.QueryFault(err); {
	case fault == nil:
		return "", err
	case fault.Code == "42501":
		problem = lacks + fault.Message
	case description == nil && !query.ofScript:
		problem = fmt.Sprintf("the SQL of %s does not prepare on the live database: %s", query.owner, fault.Message)
	}
	_, err = t.conn.Run(ctx, t.restart...)
	return problem, err
}

const (
	typeNames = `select pg_catalog.format_type(t, -1)
		from pg_catalog.unnest($1::oid[]) with ordinality types (t, place) order by place`
	// An identity column's nextval has no cast, and needs no grant.
	deniedSequence = `select pg_catalog.min(found[1])
		from pg_catalog.regexp_matches($1, 'nextval\(''([^'']+)''::regclass\)', 'g') found
		where not pg_catalog.has_sequence_privilege(found[1], 'usage, update')`
)

// plan has Postgres check a statement's grants, which it does for EXPLAIN and not for PREPARE. That leaves
// out sequences, so it returns one that the statement may not use.
func (t checker) plan(ctx context.Context, sql string, params []uint32) (sequence string, err error) {
	oids := make([]string, len(params))
	for i, oid := range params {
		oids[i] = strconv.FormatUint(uint64(oid), 10)
	}
	list := pgtext.ArrayLiteral(oids)
	if _, known := t.types[list]; !known {
		results, err := t.conn.Run(ctx, pgtext.SQL(typeNames, list))
		if err != nil {
			return "", err
		}
		t.types[list] = results[0].Rows
	}
	explain := pgtext.SQL("explain (verbose, costs off) " + withUnknowns(sql, t.types[list]))
	results, err := t.conn.Run(ctx, append([]pgtext.Statement{explain}, t.restart...)...)
	if err != nil {
		return "", err
	}
	var lines strings.Builder
	for _, row := range results[0].Rows {
		lines.Write(row[0])
	}
	if !strings.Contains(lines.String(), "nextval(") {
		return "", nil
	}
	if results, err = t.conn.Run(ctx, pgtext.SQL(deniedSequence, lines.String())); err != nil {
		return "", err
	}
	return string(results[0].Rows[0][0]), nil
}

// withUnknowns puts a subquery in the place of each parameter. Given values, the planner would drop the
// parts that they rule out, and check no grant for those.
func withUnknowns(sql string, types [][][]byte) string {
	var out strings.Builder
	copied := 0
	for token := range sqltext.Tokens(sql) {
		if token.Kind != sqltext.Digits || !strings.HasSuffix(sql[copied:token.Pos], "$") {
			continue
		}
		if n, _ := strconv.Atoi(token.Text); n >= 1 && n <= len(types) {
			fmt.Fprintf(&out, "%s((select null::%s)::%[2]s)", sql[copied:token.Pos-1], types[n-1][0])
			copied = token.End()
		}
	}
	return out.String() + sql[copied:]
}
