package runner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/liverows"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/report/rowtext"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
)

const mostWrittenRows = 200

// A rowReader turns recorded rows into JSON and reads their parents, in a transaction that cannot write.
type rowReader struct {
	conn   *pgtext.Conn
	tables liverows.Tables
	mask   *mask.Mask
	rows   []*writtenRow
	// byKey finds a row by its latest values.
	byKey map[string]*writtenRow
}

// A writtenRow is what all of a run's calls did to one row. Either state may be nil, and a parent has no after.
type writtenRow struct {
	table         *liverows.Table
	before, after map[string]any
	parent        bool
}

// WrittenRows gives the rows that the calls recorded, and reads those that they refer to.
func (r *Runner) WrittenRows(ctx context.Context, request *runnerv1.WrittenRowsRequest) (*runnerv1.WrittenRowsResponse, error) {
	response := &runnerv1.WrittenRowsResponse{}
	var recorded []*registryv1.StoredCall
	for _, call := range request.GetCalls() {
		counts, why := call.GetCall().GetRows().GetCounts(), call.GetRows().GetMissing()
		if len(counts) == 0 && call.GetTransaction() == "" && len(call.GetRows().GetSent()) == 0 && call.GetRows() != nil {
			continue
		}
		switch response.Wrote = true; {
		case call.GetRows() == nil:
			why = "they are not kept"
		case slices.ContainsFunc(counts, (*gatev1.TableCount).GetUncovered):
			why = "the journal does not cover all its tables"
		}
		for _, count := range counts {
			why = cmp.Or(why, rowtext.WhyUnrecorded(count))
		}
		if why != "" {
			response.Missing += fmt.Sprintf("Rows of %s are missing: %s. ", call.GetCall().GetTool(), why)
		}
		if len(call.GetRows().GetChanges()) > 0 {
			recorded = append(recorded, call)
		}
	}
	if len(recorded) == 0 {
		return response, nil
	}
	slices.SortFunc(recorded, func(a, b *registryv1.StoredCall) int {
		return cmp.Compare(a.GetRows().GetUnixMicros(), b.GetRows().GetUnixMicros())
	})
	reader := &rowReader{tables: liverows.Tables{}, byKey: map[string]*writtenRow{}}
	if err := r.readRows(ctx, reader, recorded, request); err != nil {
		response.Missing += fmt.Sprintf("Some rows could not be read: %s. ", reader.mask.Text(err.Error()))
	}
	if len(reader.rows) >= mostWrittenRows {
		response.Missing += fmt.Sprintf("Only the first %d rows are here. ", mostWrittenRows)
	}
	response.Rows = reader.masked()
	return response, nil
}

func (r *Runner) readRows(
	ctx context.Context, reader *rowReader, calls []*registryv1.StoredCall, request *runnerv1.WrittenRowsRequest,
) error {
	v, err := r.open(ctx, calls[len(calls)-1].GetServing())
	if err != nil {
		return err
	}
	conn, done, err := v.database.Take(ctx)
	if err != nil {
		return err
	}
	defer done()
	defer conn.Close() // That ends the transaction and its settings.
	reader.conn, reader.mask = conn, v.Mask.Fresh()
	for _, each := range request.GetCalls() {
		reader.mask.LearnCall(
			&gatev1.CallStep{Arguments: each.GetArgumentsJson(), Result: each.GetResult(), Sensitive: each.GetSensitive()},
		)
		reader.mask.LearnCall(&gatev1.CallStep{Sensitive: &gatev1.Sensitive{Values: each.GetHidden()}})
	}
	// It sees the parents that the run's tools could.
	session, err := v.Toolbox.Session(exact.Object(request.GetCallerJson()))
	if err != nil {
		return err
	}
	opening := append(conn.Begin(pgtext.ReadCommitted), pgtext.SQL("set transaction read only"))
	if _, err := conn.Run(ctx, append(opening, session...)...); err != nil {
		return err
	}
	for _, call := range calls {
		for _, change := range call.GetRows().GetChanges() {
			if err := reader.add(ctx, change); err != nil {
				return err
			}
		}
	}
	// The list grows as parents are found.
	for i := 0; i < len(reader.rows); i++ {
		if err := reader.addParents(ctx, reader.rows[i]); err != nil {
			return err
		}
	}
	return nil
}

func keyOf(table *liverows.Table, values map[string]any) string {
	key := maps.Clone(values)
	maps.DeleteFunc(key, func(column string, _ any) bool { return len(table.Key) > 0 && !slices.Contains(table.Key, column) })
	return table.Name + exact.Canonical(key)
}

func (r *rowReader) add(ctx context.Context, change *twinv1.Change) error {
	table, err := r.tables.Named(ctx, r.conn, change.GetTable())
	if err != nil || table == nil || len(r.rows) >= mostWrittenRows {
		return err
	}
	before, err := r.typed(ctx, table, change.GetColumns(), change.GetBefore())
	if err != nil {
		return err
	}
	row := r.byKey[keyOf(table, before)]
	if before == nil || row == nil {
		row = &writtenRow{table: table, before: before}
		r.rows, r.byKey[keyOf(table, before)] = append(r.rows, row), row
	}
	row.after, err = r.typed(ctx, table, change.GetColumns(), change.GetAfter())
	r.byKey[keyOf(table, row.after)] = row
	return err
}

// typed has Postgres spell a row's texts as JSON. It is nil for no row.
func (r *rowReader) typed(
	ctx context.Context,
	table *liverows.Table,
	columns []string,
	row *twinv1.Row,
) (map[string]any, error) {
	if row == nil {
		return nil, nil
	}
	var fields []string
	for i, name := range columns {
		fields = append(fields, fmt.Sprintf("$%d::%s as %s", i+1, cmp.Or(table.Column(name).Type, "text"), pgtext.Ident(name)))
	}
	sql := "select pg_catalog.to_jsonb(t.*) from (select " + strings.Join(fields, ", ") + ") t"
	results, err := r.conn.Run(ctx, pgtext.FromStatement(&twinv1.Statement{Sql: sql, Args: row.GetCells()}))
	if err != nil {
		return nil, err
	}
	return exact.Object(string(results[0].Rows[0][0])), nil
}

func (r *rowReader) addParents(ctx context.Context, child *writtenRow) error {
	for _, reference := range child.table.Parents {
		table, err := r.tables.Named(ctx, r.conn, reference.Table)
		if err != nil || table == nil {
			return err
		}
		for _, values := range []map[string]any{child.before, child.after} {
			if values == nil || len(r.rows) >= mostWrittenRows {
				continue
			}
			key, tests := map[string]any{}, []string{}
			for i, column := range reference.Theirs {
				key[column] = values[reference.Ours[i]]
				tests = append(tests, fmt.Sprintf(
					"t.%s = ($1::jsonb ->> %s)::%s", pgtext.Ident(column), pgtext.Literal(column), table.Column(column).Type,
				))
			}
			results, err := r.conn.Run(ctx, pgtext.SQL(
				"select pg_catalog.to_jsonb(t.*) from "+table.From+" t where "+strings.Join(tests, " and "), exact.String(key),
			))
			if err != nil {
				return err
			}
			for _, found := range results[0].Rows {
				parent := &writtenRow{table: table, before: exact.Object(string(found[0])), parent: true}
				if key := keyOf(table, parent.before); r.byKey[key] == nil {
					r.rows, r.byKey[key] = append(r.rows, parent), parent
				}
			}
		}
	}
	return nil
}

func (r *rowReader) masked() (rows []*runnerv1.WrittenRow) {
	for _, row := range r.rows {
		r.mask.LearnRow(row.table.Name, row.before)
		r.mask.LearnRow(row.table.Name, row.after)
	}
	for _, row := range r.rows {
		out, values := &runnerv1.WrittenRow{Table: row.table.Name, Key: row.table.Key}, row.before
		switch {
		case row.parent:
		case row.before == nil && row.after == nil:
			continue
		case row.before == nil:
			out.Change, values = "inserted", row.after
		case row.after == nil:
			out.Change = "deleted"
		default:
			out.Change = "updated"
		}
		for _, column := range row.table.Columns {
			if column.Generated {
				delete(values, column.Name)
			} else if column.Defaulted {
				out.Defaulted = append(out.Defaulted, column.Name)
			}
		}
		out.Json, rows = r.mask.Text(exact.String(values)), append(rows, out)
	}
	return rows
}
