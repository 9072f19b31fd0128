package pgtext_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

func connectForTools(t *testing.T, url string) *pgtext.Conn {
	t.Helper()
	conn, err := pgtext.ConnectForTools(t.Context(), url, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

func TestEachClientRunsItsOwnSQLInACleanSession(t *testing.T) {
	database := pgtest.URL(t)
	pgtest.EachRoute(t, func(t *testing.T, reach func(string) string) {
		url := reach(database)
		clients := []*pgtext.Conn{connectForTools(t, url), connectForTools(t, url), connectForTools(t, url)}
		for round := range 9 {
			if err := connectForTools(t, url).Script(t.Context(), "set search_path = ''"); err != nil {
				t.Fatal(err)
			}
			i := round % len(clients)
			own := pgtext.SQL(fmt.Sprintf("select current_schema || %d", i))
			results, err := clients[i].Run(t.Context(), append(clients[i].Begin(pgtext.Serializable), own, pgtext.Commit)...)
			if err != nil || string(results[len(results)-2].Rows[0][0]) != fmt.Sprint("public", i) {
				t.Fatalf("client %d got %v, %v", i, results, err)
			}
		}
	})
}

func TestAConnectionThatFallsSilentIsGivenUp(t *testing.T) {
	url, silence := pgtest.URL(t), pgtext.SQL("select pg_sleep(20)")
	for name, wait := range map[string]func(*pgtext.Conn) error{
		"a statement": func(c *pgtext.Conn) error { _, err := c.Run(t.Context(), silence); return err },
		"a script":    func(c *pgtext.Conn) error { return c.Script(t.Context(), silence.SQL) },
	} {
		conn := connectForTools(t, url)
		conn.SetStatementLimit(50 * time.Millisecond)
		if err := wait(conn); !errors.Is(err, pgtext.ErrSilent) || !conn.Closed() {
			t.Errorf("%s: got %v, and closed is %v", name, err, conn.Closed())
		}
	}
}
