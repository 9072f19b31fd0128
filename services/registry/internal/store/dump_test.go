package store

import (
	"archive/zip"
	"bytes"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

func TestABackupRestoresWhateverElseBefellItsDatabase(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	from, fromErr := Open(ctx, pgtest.URL(t))
	to, toErr := Connect(ctx, pgtest.URL(t))
	if err := errors.Join(fromErr, toErr); err != nil {
		t.Fatal(err)
	}
	defer from.Close()
	defer to.Close()
	// As after pg_dump and pg_restore, attempts is older than the table that it refers to.
	_, err := from.pool.Exec(
		ctx,
		`alter table gates rename to old; create table gates (like old including all); drop table old cascade;
		insert into gates (id, request) values ('g', ''); insert into attempts (gate_id, number, severity, result) values ('g', 0, 3, '');
		create table heartbeat (id serial); insert into heartbeat default values`,
	)
	var backup bytes.Buffer
	archive := zip.NewWriter(&backup)
	if err := errors.Join(err, from.Dump(ctx, archive), archive.Close()); err != nil {
		t.Fatal(err)
	}
	saved, _ := zip.NewReader(bytes.NewReader(backup.Bytes()), int64(backup.Len()))
	if err := to.Load(ctx, saved, func(pgx.Tx) error { return nil }); err != nil {
		t.Fatal(err)
	}
	if rows, err := to.ListSeverities(ctx, "g"); err != nil || len(rows) != 1 {
		t.Errorf("the gate has %v: %v", rows, err)
	}
}
