package loader

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/catalog"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader/rows"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader/source"
)

var (
	orderPrefix = lazy.Regexp(`^\d+[-_. ]+`)
	keyDetail   = lazy.Regexp(`(?s)^Key \((.*?)\)=\((.*)\) is not present`)
	errFound    = errors.New("found")
)

// A seed is a file of rows and its table.
type seed struct {
	rows.File
	table *twinv1.Table
	// root is the table, or the top of its tree of partitions.
	root uint32
}

// A foreignKey links two roots.
type foreignKey struct {
	From, To uint32
	// Alter, followed by Timing, restores the key.
	Alter, Timing string
}

// loadTables loads all files of rows in one transaction, parents first. Keys that no order can
// satisfy are deferred to its end, so Postgres still checks every one.
func (l *loader) loadTables(ctx context.Context, files []File) error {
	seeds, err := l.matchTables(ctx, files)
	if err != nil {
		return err
	}
	found, _ := l.Owner.Query(ctx, `
		select coalesce(pg_partition_root(conrelid)::oid, conrelid), coalesce(pg_partition_root(confrelid)::oid, confrelid),
			format('alter table %s alter constraint %I ', conrelid::regclass, conname),
			case when condeferred then 'initially deferred' when condeferrable then 'deferrable initially immediate' else 'not deferrable' end
		from pg_constraint where contype = 'f' and conparentid = 0 order by oid`)
	keys, err := pgx.CollectRows(found, pgx.RowToStructByPos[foreignKey])
	if err != nil {
		return err
	}
	seeds, circular := parentsFirst(seeds, keys)
	begin, end := "begin;", "set constraints all immediate;"
	for _, key := range circular {
		begin += key.Alter + "deferrable initially deferred;"
		end += key.Alter + key.Timing + ";"
	}
	if _, err := l.Owner.Exec(ctx, begin); err != nil {
		return err
	}
	for _, s := range seeds {
		if err := l.copyRows(ctx, s); err != nil {
			return blame([]seed{s}, err)
		}
	}
	if _, err := l.Owner.Exec(ctx, end+"commit;"+call("advance_sequences")); err != nil {
		return blame(seeds, err)
	}
	return l.resetSession(ctx)
}

func (l *loader) matchTables(ctx context.Context, files []File) ([]seed, error) {
	all, err := catalog.Read(ctx, l.Owner)
	if err != nil {
		return nil, err
	}
	defaults, err := l.readDefaults(ctx)
	if err != nil {
		return nil, err
	}
	tables := all.GetTables()
	list := make([]string, len(tables))
	for i, table := range tables {
		list[i] = table.GetName()
	}
	names := rows.NewNames(list)
	var seeds []seed
	for _, file := range files {
		i, err := findTable(names, file.Path)
		if err != nil {
			return nil, err
		}
		table := tables[i]
		if table.GetKind() != twinv1.TableKind_TABLE_KIND_TABLE {
			return nil, &Failure{
				Path:    file.Path,
				Message: fmt.Sprintf("%q is a view or a foreign table, and holds no rows of its own", table.GetName()),
			}
		}
		s := seed{File: rows.File{Path: file.Path, Open: file.Open, Table: table.GetName()}, table: table, root: table.GetOid()}
		if ancestors := table.GetAncestors(); table.GetPartition() {
			root, _ := names.Find(ancestors[len(ancestors)-1])
			s.root = tables[root].GetOid()
		}
		for _, column := range table.GetColumns() {
			s.Columns = append(
				s.Columns,
				rows.Column{Column: column, HasDefault: defaults[columnID{table.GetOid(), column.GetNumber()}]},
			)
		}
		seeds = append(seeds, s)
	}
	return seeds, nil
}

func findTable(names *rows.Names, file string) (int, error) {
	name := strings.TrimSuffix(path.Base(file), path.Ext(file))
	unnumbered := orderPrefix().ReplaceAllString(name, "")
	for _, candidate := range []string{name, unnumbered, strings.TrimPrefix(unnumbered, "public.")} {
		if i, ok := names.Find(candidate); ok {
			return i, nil
		}
	}
	return 0, &Failure{Path: file, Message: fmt.Sprintf("there is no table %q%s", name, names.Hint(name))}
}

type columnID struct {
	table  uint32
	number int32
}

func (l *loader) readDefaults(ctx context.Context) (map[columnID]bool, error) {
	var id columnID
	defaults := map[columnID]bool{}
	found, _ := l.Owner.Query(ctx, `select attrelid, attnum from pg_attribute
		where atthasdef or attidentity <> '' or atttypid in (select oid from pg_type where typdefault is not null)`)
	_, err := pgx.ForEachRow(found, []any{&id.table, &id.number}, func() error {
		defaults[id] = true
		return nil
	})
	return defaults, err
}

// parentsFirst orders the seeds, and returns the keys that point at rows which may come later.
func parentsFirst(seeds []seed, keys []foreignKey) (ordered []seed, circular []foreignKey) {
	byRoot, keysOf := map[uint32][]seed{}, map[uint32][]foreignKey{}
	for _, s := range seeds {
		byRoot[s.root] = append(byRoot[s.root], s)
	}
	for _, key := range keys {
		keysOf[key.From] = append(keysOf[key.From], key)
	}
	started, finished := map[uint32]bool{}, map[uint32]bool{}
	var visit func(root uint32)
	visit = func(root uint32) {
		if started[root] {
			return
		}
		started[root] = true
		for _, key := range keysOf[root] {
			if visit(key.To); !finished[key.To] {
				circular = append(circular, key)
			}
		}
		finished[root], ordered = true, append(ordered, byRoot[root]...)
	}
	for _, s := range seeds {
		visit(s.root)
	}
	return ordered, circular
}

// blame finds the row behind an error that came with a key's value but no line.
func blame(seeds []seed, err error) error {
	fault := pgtext.QueryFault(err)
	if fault == nil {
		return source.InFile(seeds[0].Path, err)
	}
	name := strings.TrimPrefix(fault.SchemaName+"."+fault.TableName, "public.")
	suspects := slices.DeleteFunc(slices.Clone(seeds), func(s seed) bool { return s.Table != name })
	suspects = append(suspects, seeds...) // The error may name a partition of the file's table.
	if match := keyDetail().FindStringSubmatch(fault.Detail); match != nil {
		for _, s := range suspects {
			if line := s.lineOfKey(strings.Split(match[1], ", "), match[2]); line > 0 {
				return source.InFile(s.Path, source.FromServer(line, err))
			}
			if s.Table == name {
				break
			}
		}
	}
	return source.InFile(suspects[0].Path, source.FromServer(0, err))
}

func (s seed) lineOfKey(columns []string, values string) (found int) {
	indexes := make([]int, len(columns))
	for i, name := range columns {
		indexes[i] = slices.IndexFunc(s.Columns, func(c rows.Column) bool { return c.GetName() == strings.Trim(name, `"`) })
	}
	if slices.Contains(indexes, -1) {
		return 0
	}
	key := make([]string, len(columns))
	_ = s.Each(func(line int, cells []rows.Cell) error { // Without the line, the message still stands.
		for i, column := range indexes {
			key[i] = cells[column].Text
		}
		if strings.Join(key, ", ") != values {
			return nil
		}
		found = line
		return errFound
	})
	return found
}
