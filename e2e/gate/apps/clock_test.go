package apps

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// diary writes down the day of its clock's file, of its turn, and of its database.
const diary = `
-- shipyard.yaml --
name: diary
database: {schema: schema.sql}
profiles: {main: openai/unused}
apps: {diary: {command: [SELF, app, diary], code: [schema.sql], ready: /healthz}}
-- schema.sql --
create table days (id serial primary key, by_file date, by_turn date, by_sql date);
-- agents/writer/agent.yaml --
{name: writer, goal: Write., profile: main, external: {app: diary, path: /turn}}
-- agents/writer/scenarios/s.yaml --
- name: leap day
  now: 2024-02-29T23:30:00Z
  conversation: [{user: Go.}, {user: Again., now: +1h}]
  reference: {reply: Done.}
  may_change: [days]
  assert:
    - {table: days, where: {by_file: 2024-02-29, by_turn: 2024-02-29, by_sql: 2024-02-29}, count: 1}
    - {table: days, where: {by_file: 2024-03-01, by_turn: 2024-03-01, by_sql: 2024-03-01}, count: 1}
- name: later
  now: 2090-01-01T12:00:00Z
  conversation: [{user: Go.}]
  reference: {reply: Done.}
  may_change: [days]
  assert: [{table: days, where: {by_file: 2090-01-01, by_turn: 2090-01-01, by_sql: 2090-01-01}, count: 1}]
`

func TestAWarmAppIsToldTheTime(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	dir := harness.Project(t, strings.Replace(diary, "SELF", self, 1))
	harness.Run(t, dir, "SHIPYARD_MAX_APPS=1", "gate", "writer", "--runs", "1").Want(t, 0, "2 passed")
}

func init() {
	if len(os.Args) != 3 || os.Args[2] != "diary" {
		return
	}
	http.HandleFunc("/turn", func(w http.ResponseWriter, r *http.Request) {
		if err := writeDays(r); err != nil {
			log.Fatal(err)
		}
		_, _ = fmt.Fprint(w, `{"reply": "Done."}`)
	})
}

func writeDays(r *http.Request) error {
	var turn struct{ Now time.Time }
	text, err := os.ReadFile(os.Getenv("SHIPYARD_CLOCK_FILE"))
	offset, parseErr := time.ParseDuration(strings.TrimSpace(string(text)) + "s")
	conn, connErr := pgx.Connect(r.Context(), os.Getenv("DATABASE_URL"))
	if err := errors.Join(err, parseErr, connErr, json.NewDecoder(r.Body).Decode(&turn)); err != nil {
		return err
	}
	defer conn.Close(r.Context())
	_, err = conn.Exec(
		r.Context(),
		"insert into days values (default, $1, $2, current_date)",
		time.Now().Add(offset).UTC(),
		turn.Now,
	)
	return err
}
