package store

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

const (
	dumpFormat   = 1
	contentsFile = "backup.json"
	// filesSince is the first schema that holds the bundles too.
	filesSince = 4
)

// The errors of a backup that cannot be restored here.
var (
	ErrNotEmpty  = errors.New("the database is in use; restore into a new home or an empty database")
	ErrNotBackup = errors.New("it is not a whole backup")
)

// contents describes a dump. Each table's rows are in tables/NAME, in COPY's text form.
type contents struct {
	Format    int              `json:"format"`
	Schema    int64            `json:"schema"`
	Tables    []dumpedTable    `json:"tables"`
	Sequences map[string]int64 `json:"sequences"`
}

type dumpedTable struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
}

func (t dumpedTable) sql() string {
	columns := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		columns[i] = pgx.Identifier{column}.Sanitize()
	}
	return pgx.Identifier{t.Name}.Sanitize() + " (" + strings.Join(columns, ", ") + ")"
}

// load keeps triggers from firing, since what they wrote is in the dump too.
func (t dumpedTable) load(ctx context.Context, tx pgx.Tx, archive fs.FS) error {
	file, err := archive.Open("tables/" + t.Name)
	if err != nil {
		return err
	}
	defer file.Close()
	alter := "alter table " + pgx.Identifier{t.Name}.Sanitize()
	if _, err = tx.Exec(ctx, alter+" disable trigger user"); err == nil {
		_, err = tx.Conn().PgConn().CopyFrom(ctx, file, "copy "+t.sql()+" from stdin")
	}
	if err == nil {
		_, err = tx.Exec(ctx, alter+" enable trigger user")
	}
	return err
}

// In a database that was just migrated, this puts a table after those that it refers to. One that has been
// through pg_dump has them in another order. The last name is the model router's.
const listTables = `select relname::text, array(select attname::text from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped and attgenerated = '' order by attnum)
	from pg_class c where relkind = 'r' and relnamespace = current_schema()::regnamespace
	and relname not in ('goose_db_version', 'replicas', 'outbox', 'sessions', 'model_router_ledger') order by oid`

func tablesOf(ctx context.Context, tx pgx.Tx) ([]dumpedTable, error) {
	rows, _ := tx.Query(ctx, listTables)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[dumpedTable])
}

const patient = "set local idle_in_transaction_session_timeout = 0"

// Dump writes every table as of one moment.
func (s *Store) Dump(ctx context.Context, archive *zip.Writer) (err error) {
	c := contents{Format: dumpFormat}
	if c.Schema, err = s.version(ctx); err == nil && c.Schema < filesSince {
		err = errors.New(
			"no server of this release has run on the database yet; start one first, or copy the whole home while its server is stopped",
		)
	}
	if err != nil {
		return err
	}
	return pgx.BeginTxFunc(
		ctx,
		s.pool,
		pgx.TxOptions{BeginQuery: "begin isolation level repeatable read read only; " + patient},
		func(tx pgx.Tx) error {
			if c.Tables, err = tablesOf(ctx, tx); err != nil {
				return err
			}
			for _, table := range c.Tables {
				file, err := archive.Create("tables/" + table.Name)
				if err == nil {
					_, err = tx.Conn().PgConn().CopyTo(ctx, file, "copy "+table.sql()+" to stdout")
				}
				if err != nil {
					return fmt.Errorf("save %s: %w", table.Name, err)
				}
			}
			err := tx.QueryRow(ctx, `select coalesce(json_object_agg(sequencename, last_value), '{}') from pg_sequences
			where schemaname = current_schema() and last_value is not null and sequencename not like 'goose%'`).Scan(&c.Sequences)
			file, createErr := archive.Create(contentsFile)
			if err := errors.Join(err, createErr); err != nil {
				return err
			}
			return json.NewEncoder(file).Encode(c)
		},
	)
}

// Load fills an empty database from a dump, in the transaction that then runs, and migrates it.
func (s *Store) Load(ctx context.Context, archive fs.FS, then func(pgx.Tx) error) error {
	var c contents
	text, err := fs.ReadFile(archive, contentsFile)
	if err != nil || json.Unmarshal(text, &c) != nil || c.Format < 1 || c.Schema < filesSince {
		return ErrNotBackup
	}
	if c.Format > dumpFormat {
		return ErrNewer
	}
	if now, err := s.version(ctx); err != nil || now > c.Schema {
		return cmp.Or(err, ErrNotEmpty)
	}
	if err := s.migrate(ctx, c.Schema); err != nil {
		return err
	}
	err = pgx.BeginTxFunc(
		ctx,
		s.pool,
		pgx.TxOptions{BeginQuery: "begin; " + patient + "; lock audit_head; delete from audit_head"},
		func(tx pgx.Tx) error {
			var used bool // A server's first start is audited.
			if err := tx.QueryRow(ctx, "select exists (table audit)").Scan(&used); used || err != nil {
				return cmp.Or(err, ErrNotEmpty)
			}
			tables, err := tablesOf(ctx, tx)
			if err != nil {
				return err
			}
			// A table that only one of the two has is not Shipyard's.
			for _, table := range tables {
				if i := slices.IndexFunc(c.Tables, func(t dumpedTable) bool { return t.Name == table.Name }); i >= 0 {
					if err := c.Tables[i].load(ctx, tx, archive); err != nil {
						return fmt.Errorf("%w: %s: %w", ErrNotBackup, table.Name, err)
					}
				}
			}
			for name, value := range c.Sequences {
				if _, err := tx.Exec(ctx, "select setval(to_regclass($1), $2)", pgx.Identifier{name}.Sanitize(), value); err != nil {
					return err
				}
			}
			return then(tx)
		},
	)
	if err != nil {
		return err
	}
	return s.migrate(ctx, math.MaxInt64)
}
