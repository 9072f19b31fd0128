package store

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

func TestActivityCountsEachRunOnceThroughMigrationAndRestore(t *testing.T) {
	ctx, url := t.Context(), pgtest.URL(t)
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	pool, err := pgxpool.New(ctx, url)
	must(nil, err)
	defer pool.Close()
	files, _ := fs.Sub(migrations, "migrations")
	earlier, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), files)
	must(nil, err)
	defer earlier.Close()
	must(earlier.UpTo(ctx, 2))
	// 32 is also the tag of the cost.
	for id, usage := range map[string]*modelv1.Usage{
		"a": {InputTokens: 32, OutputTokens: 4128, CostNanoUsd: 9_876_543_210_123, Unpriced: true},
		"b": {InputTokens: 32, Unpriced: true}, "c": nil,
	} {
		encoded, _ := proto.Marshal(usage)
		must(
			pool.Exec(
				ctx,
				`insert into runs (id, project, agent, team, version, caller, started_by, sandbox, simulated, holder, held_until, turns, usage)
			values ($1, 'p', 'a', '', 1, '{}', 'x', true, false, '', now(), 1, $2)`,
				id,
				encoded,
			),
		)
	}

	s, err := Open(ctx, url)
	must(nil, err)
	defer s.Close()
	want := func(runs, turns, cost int64) {
		t.Helper()
		rows, err := s.ListActivity(ctx, ListActivityParams{First: pgtype.Date{Time: time.Now().AddDate(0, 0, -2), Valid: true}})
		must(nil, err)
		for _, row := range rows {
			runs, turns, cost = runs-row.Runs, turns-row.Turns, cost-row.CostNanoUsd
		}
		if runs != 0 || turns != 0 || cost != 0 {
			t.Errorf("%+v lacks %d runs, %d turns and a cost of %d", rows, runs, turns, cost)
		}
	}
	want(3, 3, 9_876_543_210_123)
	must(s.AddRun(ctx, AddRunParams{ID: "d", Project: "p", Agent: "a", Caller: []byte("{}")}))
	must(nil, s.SaveRun(ctx, SaveRunParams{ID: "d", Turns: 1, CostNanoUsd: 3}))
	must(nil, s.SaveRun(ctx, SaveRunParams{ID: "a", Turns: 2, CostNanoUsd: 9_876_543_210_127}))
	want(4, 5, 9_876_543_210_130)
	must(nil, s.FoldActivity(ctx))
	want(4, 5, 9_876_543_210_130)

	var backup bytes.Buffer
	archive := zip.NewWriter(&backup)
	must(nil, errors.Join(s.Dump(ctx, archive), archive.Close()))
	saved, err := zip.NewReader(bytes.NewReader(backup.Bytes()), int64(backup.Len()))
	must(nil, err)
	s, err = Connect(ctx, pgtest.URL(t))
	must(nil, err)
	defer s.Close()
	must(nil, s.Load(ctx, saved, func(pgx.Tx) error { return nil }))
	want(4, 5, 9_876_543_210_130)
	must(s.AddRun(ctx, AddRunParams{ID: "e", Project: "p", Agent: "a", Caller: []byte("{}")}))
	want(5, 5, 9_876_543_210_130)
}
