package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/postgres/liverows"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

const transfers = `
-- shipyard.yaml --
name: transfers
database: {schema: schema.sql}
-- schema.sql --
create table pgbench_accounts (aid int primary key, bid int, abalance int, filler char(84));
create table pgbench_history (tid int, bid int, aid int, delta int, mtime timestamp, filler char(22));
-- tools/pay.yaml --
name: pay
description: Pay into an account.
input: {properties: {id: {type: integer}}, required: [id]}
sql: |
  update pgbench_accounts set abalance = abalance + 5 where aid = @id;
  insert into pgbench_history (aid, delta, mtime) values (@id, 5, now()) returning delta
tests: [{name: works, args: {id: 1}, result: [{delta: 5}]}]
-- servers/transfers.yaml --
{name: transfers, tools: [pay]}
`

func pgbench(b *testing.B, args ...string) []byte {
	output, err := exec.Command(filepath.Join(harness.Variable("SHIPYARD_POSTGRES_BIN"), "pgbench"), args...).CombinedOutput()
	if err != nil {
		b.Fatalf("pgbench: %v\n%s", err, output)
	}
	return output
}

// pgbenchDatabase has pgbench's tables among 500 others. Its commits wait for the disk, as a live one's do.
func pgbenchDatabase(b *testing.B) (url string, run func(sql string)) {
	server, err := localpg.Start(b.Context(), localpg.Config{Home: b.TempDir(), Cache: harness.Cache, Name: "live", Durable: true})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = server.Stop() })
	url = server.URL()
	conn, err := pgtext.Connect(b.Context(), url, nil)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(conn.Close)
	run = func(sql string) {
		if err := conn.Script(b.Context(), sql); err != nil {
			b.Fatal(err)
		}
	}
	pgbench(b, "--initialize", "--scale=2", url)
	for n := range 500 {
		run(fmt.Sprintf("create table other%d (id serial primary key, body text)", n))
	}
	run("analyze")
	return url, run
}

// report compares the medians, and the tenth percentiles, which other work on the machine disturbs far less.
func report(b *testing.B, without, with []float64) {
	slices.Sort(without)
	slices.Sort(with)
	b.ReportMetric(without[len(without)/2], "µs/median")
	b.ReportMetric(with[len(with)/2]/without[len(without)/2], "ratio/median")
	b.ReportMetric(without[len(without)/10], "µs/p10")
	b.ReportMetric(with[len(with)/10]/without[len(without)/10], "ratio/p10")
}

// tpcb is pgbench's own transaction, on the tables of a schema.
const tpcb = `\set aid random(1, 200000)
\set bid random(1, 2)
\set tid random(1, 20)
\set delta random(-5000, 5000)
begin;
update SCHEMA.pgbench_accounts set abalance = abalance + :delta where aid = :aid;
select abalance from SCHEMA.pgbench_accounts where aid = :aid;
update SCHEMA.pgbench_tellers set tbalance = tbalance + :delta where tid = :tid;
update SCHEMA.pgbench_branches set bbalance = bbalance + :delta where bid = :bid;
insert into SCHEMA.pgbench_history (tid, bid, aid, delta, mtime) values (:tid, :bid, :aid, :delta, current_timestamp);
end;
`

// BenchmarkJournalOnTheApplication gives the time of pgbench's transaction on tables that have the journal,
// over that on copies without. One run of pgbench mixes the two, since the machine's speed wanders.
func BenchmarkJournalOnTheApplication(b *testing.B) {
	url, run := pgbenchDatabase(b)
	run(liverows.InstallSQL("", nil) + "alter schema public rename to journalled; create schema public")
	pgbench(b, "--initialize", "--scale=2", url)
	dir := harness.Project(b, "-- 0 --\n"+strings.ReplaceAll(tpcb, "SCHEMA", "public"),
		"-- 1 --\n"+strings.ReplaceAll(tpcb, "SCHEMA", "journalled"))
	for _, sync := range []string{"on", "off"} {
		b.Run("synchronous_commit="+sync, func(b *testing.B) {
			b.Setenv("PGOPTIONS", "-c synchronous_commit="+sync)
			prefix := filepath.Join(b.TempDir(), "log")
			pgbench(b, "--no-vacuum", "--transactions=8000", "--file="+dir+"/0", "--file="+dir+"/1", "--log",
				"--log-prefix="+prefix, url)
			logs, _ := filepath.Glob(prefix + "*")
			log, err := os.ReadFile(logs[0])
			if err != nil {
				b.Fatal(err)
			}
			micros := map[string][]float64{}
			for line := range strings.Lines(string(log)) {
				fields := strings.Fields(line)
				took, _ := strconv.ParseFloat(fields[2], 64)
				micros[fields[3]] = append(micros[fields[3]], took)
			}
			report(b, micros["0"], micros["1"])
		})
	}
}

// BenchmarkJournalOnAWrite gives the time of a call of run-bundle with the journal, over that without, in turns.
func BenchmarkJournalOnAWrite(b *testing.B) {
	bundle := filepath.Join(b.TempDir(), "bundle")
	harness.Run(b, harness.Project(b, transfers), "export", "transfers", "--out", bundle).Want(b, 0)
	var urls [2]string
	var runs [2]func(string)
	for with := range urls {
		var live string
		live, runs[with] = pgbenchDatabase(b)
		runs[with](strings.Repeat(liverows.InstallSQL("", nil), with))
		urls[with] = serveBundle(b, bundle, live)
	}
	const calls = 1000
	var micros [2][]float64
	for n := range calls {
		for with, url := range urls {
			began := time.Now()
			callPay(b, url, n+1)
			micros[with] = append(micros[with], float64(time.Since(began).Microseconds()))
		}
	}
	for _, run := range runs {
		run(fmt.Sprintf("do $$ begin assert (select count(*) from pgbench_history) = %d; end $$", calls))
	}
	report(b, micros[0], micros[1])
}

const bundleToken = "token-of-the-benchmark"

func serveBundle(b *testing.B, bundle, live string) string {
	cmd := harness.Command(b.TempDir(), "DATABASE_URL="+live, "SHIPYARD_MCP_TOKEN="+bundleToken, "SHIPYARD_STATE="+b.TempDir(),
		"run-bundle", bundle, "--listen", "127.0.0.1:0", "--json")
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	var announced struct {
		URL string `json:"mcp_url"`
	}
	if err := json.NewDecoder(out).Decode(&announced); announced.URL == "" {
		b.Fatal("the server did not start: ", err)
	}
	return announced.URL
}

func callPay(b *testing.B, url string, account int) {
	request, _ := http.NewRequest(http.MethodPost, url, strings.NewReader(fmt.Sprintf(
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","arguments":{"id":%d},"_meta":{
		"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},
		"io.modelcontextprotocol/clientInfo":{"name":"bench","version":"1"}}}}`, account)))
	request.Header = http.Header{
		"Authorization": {"Bearer " + bundleToken}, "Content-Type": {"application/json"}, "Mcp-Name": {"pay"},
		"Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tools/call"},
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		b.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), "delta") {
		b.Fatalf("%s", body)
	}
}
