package ownership

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// Covers reports whether a table's rows have owners.
func (r *Rules) Covers(table string) bool { return len(r.paths[table]) > 0 }

// Foreign picks the changes of rows that were another caller's, or became so. It gives the columns
// that lead to that caller, or "" if the row's own table says whose it is.
func (r *Rules) Foreign(twin Twin, callerJSON string, changes []*twinv1.Change) (map[*twinv1.Change]string, error) {
	if len(changes) == 0 {
		return nil, nil
	}
	caller := exact.Object(callerJSON)
	found := map[*twinv1.Change]string{}
	err := r.findForeign(twin, caller, changes, false, found)
	if err == nil && r.readsTables {
		// Otherwise a call could first make the caller an owner, as by adding them to an account's members.
		err = r.findForeign(twin, caller, changes, true, found)
	}
	return found, err
}

func (r *Rules) findForeign(
	twin Twin, caller map[string]any, changes []*twinv1.Change, atStart bool, found map[*twinv1.Change]string,
) error {
	var tables []string
	images, changeOf := map[string][]any{}, map[string][]*twinv1.Change{}
	for _, change := range changes {
		table := change.GetTable()
		isNewOwner := change.GetBefore() == nil && r.Covers(table) && r.paths[table][0].via() == ""
		if !r.Covers(table) || atStart && isNewOwner {
			continue
		}
		if !slices.Contains(tables, table) {
			tables = append(tables, table)
		}
		for _, row := range []*twinv1.Row{change.GetBefore(), change.GetAfter()} {
			if row != nil {
				images[table] = append(images[table], r.image(change, row))
				changeOf[table] = append(changeOf[table], change)
			}
		}
	}
	request := &twinv1.Inspect{AtStart: atStart}
	for _, table := range tables {
		request.Queries = append(request.Queries, r.firstForeignPath(table, caller, images[table]))
	}
	results, err := ask(twin, request)
	for i, result := range results {
		for place, row := range result.GetRows() {
			if number, err := strconv.Atoi(row.GetCells()[0].GetText()); err == nil {
				found[changeOf[tables[i]][place]] = r.paths[tables[i]][number].via()
			}
		}
	}
	return err
}

// firstForeignPath selects, for each image, the number of a path that leads to another caller, or null.
func (r *Rules) firstForeignPath(table string, caller map[string]any, images []any) *twinv1.Statement {
	q, row, cases := &query{Rules: r, caller: caller}, r.rowOf(table), ""
	for i, p := range r.paths[table] {
		cases += fmt.Sprintf("when %s then %d ", q.leadsTo(false, row, p), i)
	}
	const sql = `select case %s end
		from pg_catalog.json_array_elements(%s) with ordinality shipyard_rows (shipyard_image, shipyard_place),
		pg_catalog.json_populate_record(null::%s, shipyard_image) %s order by shipyard_place`
	return q.statement(fmt.Sprintf(sql, cases, q.arg(new(exact.String(images))), r.tables[table].GetSqlName(), row))
}

// image spells a row so that json_populate_record gives it back.
func (r *Rules) image(change *twinv1.Change, row *twinv1.Row) map[string]any {
	image := map[string]any{}
	for _, column := range r.tables[change.GetTable()].GetColumns() {
		i := slices.Index(change.GetColumns(), column.GetName())
		if i < 0 || row.GetCells()[i].Text == nil {
			continue
		}
		text := row.GetCells()[i].GetText()
		if image[column.GetName()] = text; column.GetKind() == twinv1.ColumnKind_COLUMN_KIND_JSON {
			image[column.GetName()] = json.RawMessage(text)
		}
	}
	return image
}
