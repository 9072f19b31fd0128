//go:build browser

package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
)

const shopSchema = "create table credits (id serial primary key, amount numeric);\n" +
	"create unique index on credits (amount) where amount > 100;\n"

const shop = `
-- shipyard.yaml --
name: shop
database: {schema: schema.sql, live: "${DATABASE_URL}"}
profiles: {default: openai/stand-in}
prices: {openai/stand-in: {input: 0, output: 0}}
targets: {yard: "tcp://127.0.0.1:1"}
-- tools/give.yaml --
name: give
description: Give a credit.
input: {properties: {amount: {type: number}}, required: [amount]}
sql: insert into credits (amount) values (@amount) returning amount
tests: [{name: works, args: {amount: 1}, result: [{amount: 1}]}]
-- policies/large.yaml --
{name: large, tools: [give], require_approval: args.amount > 100}
-- servers/till.yaml --
{name: till, tools: [give]}
-- knowledge/fees.yaml --
{name: fees, documents: [docs/late.md]}
-- docs/late.md --
A late fee is $20.
-- agents/teller/agent.yaml --
name: teller
team: tills
goal: Help.
profile: default
tools: [give]
instructions: Be kind.
-- agents/teller/scenarios/greets.yaml --
{name: greets, conversation: [{user: Slowly now}], assert: [{unchanged: all}], reference: {reply: Hello.}}
-- agents/lender/agent.yaml --
{name: lender, team: loans, goal: Lend., profile: default, instructions: Lend.}
-- schema.sql --
` + shopSchema

// A switchboard is what the script turns on and off.
type switchboard struct{ held, modelDown atomic.Bool }

// model gives the credit that it is asked for. After "Outage" it fails once the call is made.
func (b *switchboard) model(t *testing.T) string {
	wait := func() {
		for b.held.Load() {
			time.Sleep(20 * time.Millisecond)
		}
	}
	variable := harness.Model(t, func(chat harness.Chat) harness.Answer {
		switch word, amount, _ := strings.Cut(chat.Last("user"), " "); {
		case (word == "Credit" || word == "Outage") && chat.Step() == 0:
			return harness.Answer{Tool: "give", Args: `{"amount": ` + amount + `}`}
		case word == "Outage":
			return harness.Answer{Status: http.StatusBadRequest}
		case word == "Slowly":
			wait()
		}
		return harness.Answer{Text: "I heard: " + chat.Last("user")}
	})
	name, address, _ := strings.Cut(variable, "=")
	behind, err := url.Parse(address)
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(behind)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if b.modelDown.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { b.held.Store(false); gateway.Close() })
	return name + "=" + gateway.URL
}

// twoEngines makes a stand-in for docker with one container on this machine, and one on any other host.
func twoEngines(t *testing.T) (dir string) {
	dir = t.TempDir()
	for _, engine := range []string{"local", "yard"} {
		harness.Write(t, filepath.Join(dir, engine), "-- system --\nDebian\n-- ready --\nready\n")
		check(t, os.WriteFile(filepath.Join(dir, engine, "docker"), []byte(read(t, "../../ship/testdata/docker")), 0o755))
	}
	const script = "#!/bin/sh\ncase $1 in --host=*) exec %s/yard/docker \"$@\" ;; esac\nexec %[1]s/local/docker \"$@\"\n"
	check(t, os.WriteFile(filepath.Join(dir, "docker"), fmt.Appendf(nil, script, dir), 0o755))
	return dir
}

// stopPostgres shuts down the cluster whose pid file is in a folder.
func stopPostgres(dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, "data/postmaster.pid"))
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(strings.Split(string(text), "\n")[0])
	if err != nil {
		return err
	}
	return syscall.Kill(pid, syscall.SIGINT)
}

func TestTroubleInChromium(t *testing.T) {
	if harness.Offline(t, func() { harness.Npm(t, ".") }) {
		return
	}
	live, err := localpg.Start(t.Context(), localpg.Config{Home: t.TempDir()})
	check(t, err)
	t.Cleanup(func() { _ = live.Stop() })
	query := func(sql string) (answer string, err error) {
		conn, err := pgx.Connect(t.Context(), live.URL())
		if err != nil {
			return "", err
		}
		defer conn.Close(t.Context())
		if _, err = conn.Exec(t.Context(), sql); err == nil {
			err = conn.QueryRow(t.Context(), "select count(*)::text from credits").Scan(&answer)
		}
		return answer, err
	}
	_, err = query(shopSchema)
	check(t, err)

	var many strings.Builder
	for i := range 60 {
		fmt.Fprintf(&many, "- {name: case-%d, conversation: [{user: Hi}], assert: [{unchanged: all}]}\n", i)
	}
	var board switchboard
	dir := harness.Project(t, shop, "-- agents/lender/scenarios/many.yaml --\n"+many.String())
	model, docker, database := board.model(t), twoEngines(t), "DATABASE_URL="+live.URL()
	s := harness.Up(t, model, database, "SHIPYARD_DOCKER="+docker+"/docker", "SHIPYARD_PROBE_INTERVAL=100ms",
		"--grant", "shop=DATABASE_URL")
	bundle := harness.ServeBundle(t, harness.Export(t, dir, "till"), database)

	control := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var answer string
		var err error
		switch order := r.URL.Path[1:]; order {
		case "hold", "release":
			board.held.Store(order == "hold")
		case "stop the model", "start the model":
			board.modelDown.Store(order == "stop the model")
		case "stop the database":
			if err = stopPostgres(filepath.Dir(live.Dir())); err == nil {
				<-live.Done()
			}
		case "start the database":
			err = live.Restart(t.Context())
		case "stop the twins":
			err = stopPostgres(filepath.Join(s.Home, "postgres/twins"))
		case "stop the server":
			err = s.Signal(syscall.SIGTERM)
		case "start the server":
			s.Start()
		default:
			answer, err = query(order)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
		fmt.Fprint(w, answer)
	}))
	defer control.Close()
	tell(t, "trouble", s, dir, "CONTROL="+control.URL, "ENGINES="+docker,
		"BUNDLE_URL="+strings.TrimSuffix(bundle, "mcp"), "BUNDLE_TOKEN="+harness.BundleToken)
}
