package drift_test

import (
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/bundle/drift"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

func TestADatabaseWithOtherSettingsIsReported(t *testing.T) {
	conn, err := pgtext.ConnectForTools(t.Context(), pgtest.URL(t), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	run := func(sql string) {
		if err := conn.Script(t.Context(), sql); err != nil {
			t.Fatal(err)
		}
	}
	run("create schema shop; create table orders (at timestamptz default '2026-01-01 00:00+00')")
	for name, tc := range map[string]struct {
		settings   map[string]string
		live, want string
	}{
		"another name for the zone":  {nil, "set timezone = 'Etc/GMT'", ""},
		"a zone with summer time":    {nil, "set timezone = 'Europe/London'", "the database: time zone was UTC, and is Europe/London"},
		"another path":               {nil, "set search_path = shop, public", "the database: search_path was public, and is shop, public"},
		"what each call sets itself": {map[string]string{"TimeZone": "UTC", "search_path": "public"}, "set timezone = 'Asia/Tokyo'; set search_path = shop", ""},
		"another collation":          {nil, "update pg_database set datcollate = 'en_US.utf8' where datname = current_database()", "the database: collation was C, and is en-US"},
	} {
		b := &bundle.Bundle{
			Database: bundle.Database{Settings: tc.settings},
			Tools:    []bundle.Tool{{Body: bundle.Body{SQL: []bundle.Step{{Query: bundle.Query{SQL: "table orders"}}}}}},
		}
		if b.Database.Schema, err = drift.Snapshot(t.Context(), conn, b); err != nil {
			t.Fatal(err)
		}
		run(tc.live)
		refusal, found, err := drift.Check(t.Context(), conn, b)
		if got := strings.Join(found, "; "); err != nil || refusal != "" || got != tc.want {
			t.Errorf("%s: got %q, %q, %v; want %q", name, got, refusal, err, tc.want)
		}
		run("reset all; update pg_database set datcollate = 'C' where datname = current_database()")
	}
}
