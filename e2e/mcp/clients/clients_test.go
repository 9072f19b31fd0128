// Package clients tests run-bundle with the official TypeScript and Python MCP clients.
package clients

import (
	_ "embed"
	"fmt"
	"os"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

//go:embed testdata/desk.txtar
var deskProject string

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func TestTheTypeScriptClient(t *testing.T) {
	t.Parallel()
	if !harness.Offline(t, func() { harness.Npm(t, "typescript") }) {
		play(t, "node", "typescript/dist/story.js")
	}
}

func TestThePythonClient(t *testing.T) {
	t.Parallel()
	if !harness.Offline(t, func() { harness.Pip(t, "python") }) {
		play(t, "python/.venv/bin/python", "python/story.py")
	}
}

// play runs a client's story: it gives 1 unasked, 30 with a yes, 40 with a no, and 50 and 2 with nobody to ask.
func play(t *testing.T, story ...string) {
	database := pgtest.URL(t)
	conn, err := pgtext.Connect(t.Context(), database, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	if err := conn.Script(t.Context(), "create table credits (account text not null, amount integer not null)"); err != nil {
		t.Fatal(err)
	}
	bundle := harness.Export(t, harness.Project(t, deskProject), "desk")
	url := harness.ServeBundle(t, bundle, "DATABASE_URL="+database)
	for _, transport := range []string{"http", "stdio"} {
		for _, revision := range []string{"2025-11-25", "2026-07-28"} {
			account := transport + " " + revision
			t.Run(account, func(t *testing.T) {
				env := []string{
					"TRANSPORT=" + transport,
					"REVISION=" + revision,
					"ACCOUNT=" + account,
					"MCP_URL=" + url + "/mcp",
					"TOKEN=" + harness.BundleToken,
					"SHIPYARD=" + harness.Binary,
					"BUNDLE=" + bundle,
					"DATABASE_URL=" + database,
				}
				harness.Exec(t, ".", append(env, harness.Env...), story...)
				err := conn.Script(
					t.Context(),
					fmt.Sprintf(`do $$ declare given int[] := array(select amount from credits where account = '%s' order by 1);
					begin assert given = '{1,2,30}', 'the database has the credits ' || given::text; end $$`, account),
				)
				if err != nil {
					t.Fatal(err)
				}
			})
		}
	}
}
