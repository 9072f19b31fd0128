package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const (
	mostWrittenRows = 200
	// describeTable takes a name as users spell it.
	describeTable = `select json_build_object('sql', c.oid::regclass::text,
  'key', (select array_agg(attname) from pg_attribute join pg_index on indrelid = attrelid and indisprimary and attnum = any(indkey) where attrelid = c.oid),
  'defaulted', (select array_agg(attname) from pg_attribute where attrelid = c.oid and (atthasdef or attidentity <> '')),
  'generated', (select array_agg(attname) from pg_attribute where attrelid = c.oid and attgenerated <> ''),
  'parents', (select json_agg(json_build_object(
      'table', (select regexp_replace(nspname || '.' || relname, '^public\.', '') from pg_class p join pg_namespace n on n.oid = p.relnamespace where p.oid = confrelid),
      'columns', (select json_object_agg(theirs.attname, ours.attname) from unnest(conkey, confkey) k(a, b)
        join pg_attribute ours on ours.attrelid = conrelid and ours.attnum = a join pg_attribute theirs on theirs.attrelid = confrelid and theirs.attnum = b)))
    from pg_constraint where conrelid = c.oid and contype = 'f' and conparentid = 0))
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where relkind in ('r', 'p') and (nspname || '.' || relname = $1 or nspname = 'public' and relname = $1)`
)

type tableShape struct {
	SQL                       string
	Key, Defaulted, Generated []string
	Parents                   []struct {
		Table   string
		Columns map[string]string
	}
}

// A rowReader reads a live database, in a transaction that cannot write.
type rowReader struct {
	*runnerv1.WrittenRowsResponse
	conn *pgtext.Conn
	mask *mask.Mask
	seen map[string]*runnerv1.WrittenRow
	// calls are all of the run's: one may write a value that another showed to be sensitive.
	calls []*registryv1.StoredCall
}

// WrittenRows finds the rows that still carry the calls' transaction ids, and those that they refer to.
func (r *Runner) WrittenRows(ctx context.Context, request *runnerv1.WrittenRowsRequest) (*runnerv1.WrittenRowsResponse, error) {
	reader := &rowReader{
		WrittenRowsResponse: &runnerv1.WrittenRowsResponse{Wrote: len(request.GetCalls()) > 0},
		seen:                map[string]*runnerv1.WrittenRow{},
		calls:               request.GetCalls(),
	}
	for _, call := range request.GetCalls() {
		before := len(reader.GetRows())
		if err := r.readWritten(ctx, reader, call, exact.Object(request.GetCallerJson())); err != nil {
			reader.Missing += fmt.Sprintf("The rows of %s could not be read: %v. ", call.GetCall().GetTool(), err)
		} else if len(reader.GetRows()) == before {
			reader.Missing += fmt.Sprintf(
				"No row of %s was found: it deleted, reached outside, or has been overwritten. ",
				call.GetCall().GetTool(),
			)
		}
	}
	return reader.WrittenRowsResponse, nil
}

func (r *Runner) readWritten(ctx context.Context, reader *rowReader, call *registryv1.StoredCall, caller map[string]any) error {
	id, _, _ := strings.Cut(call.GetTransaction(), " ")
	if id == "" || call.GetServing() == nil {
		return nil
	}
	v, err := r.open(ctx, call.GetServing())
	if err != nil {
		return err
	}
	conn, done, err := v.database.Take(ctx)
	if err != nil {
		return err
	}
	defer done()
	defer conn.Close() // That ends the transaction and its settings.
	reader.conn, reader.mask = conn, mask.For(v.Bundle, nil, nil)
	for _, each := range reader.calls {
		reader.mask.LearnCall(
			&gatev1.CallStep{Arguments: each.GetArgumentsJson(), Result: each.GetResult(), Sensitive: each.GetSensitive()},
		)
	}
	// It sees what the run's tools could, and a search by transaction has no index to use.
	settings := map[string]string{"statement_timeout": "10s"}
	maps.Copy(settings, v.Bundle.Database.Settings)
	if role := v.Bundle.Database.Role; role != "" {
		settings["role"] = role
	}
	opening := append(conn.Begin(pgtext.ReadCommitted), pgtext.SQL("set transaction read only"))
	for name, value := range settings {
		if field, ofCaller := strings.CutPrefix(value, toolcall.CallerPrefix); ofCaller {
			if value = exact.Text(caller[field]); field == "*" {
				value = exact.String(caller)
			}
		}
		opening = append(opening, pgtext.SQL("select pg_catalog.set_config($1, $2, true)", name, value))
	}
	if _, err := conn.Run(ctx, opening...); err != nil {
		return err
	}
	writes := v.Bundle.Tool(call.GetCall().GetTool()).Writes()
	for _, table := range slices.Sorted(maps.Keys(writes)) {
		if err := reader.read(ctx, table, writes[table], func(string) string { return "t.xmin = $1::xid8::xid" }, id); err != nil {
			return err
		}
	}
	return nil
}

func (r *rowReader) read(ctx context.Context, table, change string, where func(sqlName string) string, argument string) error {
	results, err := r.conn.Run(ctx, pgtext.SQL(describeTable, table))
	if err != nil || len(results[0].Rows) == 0 || len(r.GetRows()) >= mostWrittenRows {
		return err
	}
	var shape tableShape
	if err := json.Unmarshal(results[0].Rows[0][0], &shape); err != nil {
		return err
	}
	if results, err = r.conn.Run(
		ctx,
		pgtext.SQL(
			fmt.Sprintf("select to_jsonb(t) from %s t where %s limit %d", shape.SQL, where(shape.SQL), mostWrittenRows),
			argument,
		),
	); err != nil {
		return err
	}
	for _, row := range results[0].Rows {
		text := string(row[0])
		if known := r.seen[table+text]; known != nil {
			known.Change = cmp.Or(known.GetChange(), change) // It may have been met first as another's parent.
			continue
		}
		values := exact.Object(text)
		kept := maps.Clone(values)
		maps.DeleteFunc(kept, func(column string, _ any) bool { return slices.Contains(shape.Generated, column) })
		r.mask.LearnRow(table, values)
		r.seen[table+text] = &runnerv1.WrittenRow{
			Table:     table,
			Change:    change,
			Json:      r.mask.Text(exact.String(kept)),
			Key:       shape.Key,
			Defaulted: shape.Defaulted,
		}
		r.Rows = append(r.Rows, r.seen[table+text])
		if err := r.readParents(ctx, shape, values); err != nil {
			return err
		}
	}
	return nil
}

func (r *rowReader) readParents(ctx context.Context, shape tableShape, values map[string]any) error {
	for _, parent := range shape.Parents {
		key := map[string]any{}
		for theirs, ours := range parent.Columns {
			key[theirs] = values[ours]
		}
		if err := r.read(ctx, parent.Table, "", func(sqlName string) string {
			var tests []string
			for _, column := range slices.Sorted(maps.Keys(key)) {
				tests = append(
					tests,
					fmt.Sprintf("t.%s = (jsonb_populate_record(null::%s, $1)).%[1]s", pgx.Identifier{column}.Sanitize(), sqlName),
				)
			}
			return strings.Join(tests, " and ")
		}, exact.String(key)); err != nil {
			return err
		}
	}
	return nil
}
