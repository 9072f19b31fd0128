package twinpool_test

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs/blobstest"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/journal"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
	"github.com/shipyard-dev/shipyard/services/twinpool"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "20260101"); err != nil { // The command line overrides it.
		panic(err)
	}
	os.Exit(m.Run())
}

const bank = `
create table accounts (id int primary key, balance numeric(10,2) not null);
create table credits (id serial primary key, account int references accounts, amount numeric(10,2));
create materialized view totals as select sum(balance) from accounts;
insert into accounts values (1, 100), (2, 50);
refresh materialized view totals;
`

// A tester is a *testing.T, a *testing.B or a *rapid.T.
type tester interface {
	Helper()
	Context() context.Context
	Fatalf(format string, args ...any)
}

func check(t tester, err error) {
	if err != nil {
		t.Helper()
		t.Fatalf("%v", err)
	}
}

func equal[T comparable](t tester, what string, got, want T) {
	if got != want {
		t.Helper()
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func wantError(t tester, err error, text string) {
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Helper()
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

func eventually(t tester, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

// A rig is a pool behind its gRPC API, on a Postgres of its own.
type rig struct {
	*twins.Client
	cfg   twinpool.Config
	store *blobs.Store
	pool  *twinpool.Pool
	// kill ends the pool before it can touch Postgres again.
	kill func()
}

// newRig has one twin unless told otherwise, so that each lease gets what the last one left.
func newRig(t testing.TB, cfg twinpool.Config) *rig {
	t.Helper()
	cfg.PostgresURL, cfg.MaxTwins = pgtest.URL(t), max(cfg.MaxTwins, 1)
	if cfg.DiskBytes == 0 {
		cfg.DiskBytes = 1 << 30
	}
	r := &rig{cfg: cfg, kill: func() {}}
	r.store = blobstest.New()
	t.Cleanup(func() { r.kill() })
	r.restart(t)
	return r
}

func (r *rig) restart(t tester) {
	t.Helper()
	r.kill()
	pool, err := twinpool.Open(t.Context(), r.cfg, r.store)
	check(t, err)
	listener, server := bufconn.Listen(1<<20), grpc.NewServer(grpc.WaitForHandlers(true))
	twinv1.RegisterTwinPoolServiceServer(server, pool)
	go func() { _ = server.Serve(listener) }()
	conn, err := grpc.NewClient(
		"passthrough:///pool",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }),
	)
	check(t, err)
	client := twins.NewClient(twinv1.NewTwinPoolServiceClient(conn), r.cfg.MaxTwins)
	r.Client, r.pool, r.kill = client, pool, sync.OnceFunc(func() {
		pool.Interrupt()
		server.Stop()
		pool.Close()
		client.Close()
		conn.Close()
	})
}

func (r *rig) database(t tester, schema string) *twinv1.Database {
	t.Helper()
	digest, err := r.store.Put(t.Context(), []byte(schema))
	check(t, err)
	return &twinv1.Database{Files: []*twinv1.DatabaseFile{{Part: twinv1.Part_PART_SCHEMA, Path: "schema.sql", Digest: digest}}}
}

func (r *rig) prepare(t tester, database *twinv1.Database) *twinv1.Catalog {
	t.Helper()
	response, err := r.Prepare(t.Context(), &twinv1.PrepareRequest{Database: database})
	check(t, err)
	equal(t, "the load's failure", response.GetFailure().GetMessage(), "")
	return response.GetCatalog()
}

func connect(t tester, address string) *pgtext.Conn {
	t.Helper()
	conn, err := pgtext.Connect(t.Context(), address, journal.Settings())
	check(t, err)
	return conn
}

func withDatabase(address, database string) string {
	u, _ := url.Parse(address)
	u.Path = "/" + database
	return u.String()
}

// ask runs a query as the superuser, in the database named postgres.
func (r *rig) ask(t tester, sql string) string {
	t.Helper()
	conn := connect(t, r.cfg.PostgresURL)
	defer conn.Close()
	return value(t, conn, sql)
}

// value spells a result as "a,b;c,d".
func value(t tester, conn *pgtext.Conn, sql string) string {
	t.Helper()
	results, err := conn.Run(t.Context(), pgtext.SQL(sql))
	check(t, err)
	return spellRows(results[0])
}

func spellRows(result pgtext.Result) string {
	var rows []string
	for _, row := range result.Rows {
		rows = append(rows, spell(pgtext.ToRow(row)))
	}
	return strings.Join(rows, ";")
}

func spell(row *twinv1.Row) string {
	var cells []string
	for _, cell := range row.GetCells() {
		if cells = append(cells, cell.GetText()); cell.Text == nil {
			cells[len(cells)-1] = "null"
		}
	}
	return strings.Join(cells, ",")
}

func statements(sql ...string) (list []*twinv1.Statement) {
	for _, s := range sql {
		list = append(list, &twinv1.Statement{Sql: s})
	}
	return list
}

// A holder is a lease that fails the test on any error.
type holder struct {
	*twins.Twin
	t     tester
	calls int
}

func (r *rig) lease(t tester, database *twinv1.Database, key string, setup ...string) *holder {
	t.Helper()
	twin, err := r.Open(t.Context(), &twinv1.Open{Database: database, Key: key, Setup: statements(setup...), Rewindable: true})
	check(t, err)
	return &holder{Twin: twin, t: t}
}

func (h *holder) conn() *pgtext.Conn {
	h.t.Helper()
	conn, err := h.Conn(h.t.Context())
	check(h.t, err)
	return conn
}

func (h *holder) slot() string {
	u, _ := url.Parse(h.Opened.GetUrl())
	return strings.TrimPrefix(u.Path, "/")
}

// try runs SQL as the next tool call.
func (h *holder) try(sql string) error {
	h.calls++
	return h.conn().Script(h.t.Context(), "set local shipyard.call = "+strconv.Itoa(h.calls)+";"+sql)
}

func (h *holder) call(sql string) {
	h.t.Helper()
	check(h.t, h.try(sql))
	check(h.t, h.EndCall(h.t.Context(), int32(h.calls)))
}

func (h *holder) release() { h.Release(h.t.Context()) }

func (h *holder) diff() *twinv1.Diff {
	h.t.Helper()
	response, err := h.Inspect(&twinv1.Inspect{Diff: true})
	check(h.t, err)
	return response.GetDiff()
}

func (h *holder) wantChanges(want ...string) {
	h.t.Helper()
	equal(h.t, "the diff", describe(h.diff().GetChanges()), strings.Join(want, "\n"))
}

func describe(changes []*twinv1.Change) string {
	var lines []string
	for _, c := range changes {
		if c.GetCommand() != "" {
			lines = append(lines, fmt.Sprintf("%s %s %v", c.GetCommand(), c.GetTable(), c.GetCalls()))
		} else {
			lines = append(lines, fmt.Sprintf("%s (%s)>(%s) %v", c.GetTable(), spell(c.GetBefore()), spell(c.GetAfter()), c.GetCalls()))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// query returns each result as value does, or its error.
func (h *holder) query(atStart bool, sql ...string) string {
	h.t.Helper()
	response, err := h.Inspect(&twinv1.Inspect{AtStart: atStart, Queries: statements(sql...)})
	check(h.t, err)
	var answers []string
	for _, result := range response.GetResults() {
		var rows []string
		for _, row := range result.GetRows() {
			rows = append(rows, spell(row))
		}
		answers = append(answers, result.GetError()+strings.Join(rows, ";"))
	}
	return strings.Join(answers, "|")
}

// wantCleanBank checks that the next lease of the bank is as its files made it.
func (r *rig) wantCleanBank(t tester, database *twinv1.Database) {
	t.Helper()
	next := r.lease(t, database, rand.Text())
	defer next.release()
	equal(
		t,
		"the next twin",
		value(t, next.conn(), `select (select string_agg(a::text, '' order by id) from accounts a), (table totals),
		(select count(*) from credits), (select count(*) from pg_class where relnamespace = 'public'::regnamespace),
		(select tableowner ~ '_owner$' from pg_tables where tablename = 'accounts')`),
		"(1,100.00)(2,50.00),150.00,0,6,t",
	)
	next.call("insert into credits (account, amount) values (1, 5)")
	next.wantChanges("credits ()>(1,1,5.00) [1]")
}
