package peers

import (
	"fmt"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// orders has the SQL tool twice over: in a server of its own, and in one where a policy reads run, so that
// every call is kept in its run's history.
const orders = `
-- shipyard.yaml --
name: shop
database: {schema: schema.sql, live: "${DATABASE_URL}"}
upstreams:
  crm: {url: "${CRM_URL}"}
-- tools/close.yaml --
name: close
description: Close the account.
input: {type: object}
sql: select 1 as closed
tests: [{name: needs a look, error: Look first}]
-- policies/close.yaml --
{name: look-first, tools: [close], deny: "size(run.calls) == 0", message: Look first.}
-- servers/shop.yaml --
{name: shop, tools: [list_orders]}
-- servers/desk.yaml --
{name: desk, tools: [list_orders, close]}
`

// BenchmarkPlatform measures a read through shipyard up against run-bundle, and late in a run against early.
func BenchmarkPlatform(b *testing.B) {
	project := harness.Project(b, shopProject, orders)
	variables := []string{"DATABASE_URL=" + database(b, project), "CRM_URL=" + upstream(b)}
	platform := harness.Up(b, append(variables, "--grant", "shop=DATABASE_URL")...)
	token := platform.Token(b, "app", "--role", "caller")
	open := func(url, token, revision string) (clients []*client) {
		for range callers {
			c := &client{url: url, token: token, revision: revision}
			must(b, c.begin())
			clients = append(clients, c)
		}
		return clients
	}
	rate := func(clients []*client, lasting time.Duration) float64 {
		calls, took, err := load(clients, sqlTool, lasting)
		must(b, err)
		return float64(calls) / took.Seconds()
	}
	compare := func(name string, target float64, ours, theirs func() []*client) {
		var rates, others, ratios []float64
		for range rounds {
			own, other := rate(ours(), burst), rate(theirs(), burst)
			rates, others, ratios = append(rates, own), append(others, other), append(ratios, own/other)
		}
		fmt.Printf("%s: %.0f against %.0f calls/s, %.2f×", name, median(rates), median(others), median(ratios))
		if median(ratios) < target {
			fmt.Printf(", short of %g×", target)
		}
		fmt.Println()
	}
	kept := func(clients []*client) func() []*client { return func() []*client { return clients } }
	served := map[string]string{}
	for _, name := range []string{"shop", "desk"} {
		platform.Run(b, project, "deploy", name).Want(b, 0)
		served[name] = harness.ServeBundle(b, harness.Export(b, project, name, variables...), variables...) + "/mcp"
	}
	for _, revision := range []string{with2026, with2025} {
		through, alone := open(platform.URL+"/mcp/shop", token, revision), open(served["shop"], harness.BundleToken, revision)
		rate(through, burst)
		rate(alone, burst)
		compare("A read, the platform against run-bundle, "+revision, 0.25, kept(through), kept(alone))
	}
	for _, place := range []struct{ name, url, token string }{
		{"the platform", platform.URL + "/mcp/desk", token}, {"run-bundle", served["desk"], harness.BundleToken},
	} {
		// All the clients share one run token.
		inRun := func(run string) []*client {
			clients := open(place.url, place.token, with2026)
			for _, c := range clients {
				c.run = run
			}
			return clients
		}
		long := inRun("long")
		for made := 0.0; made < 10_000; {
			made += rate(long, time.Second)
		}
		compare("A read that its run remembers, after 10,000 calls against in a new run, "+place.name, 0.8,
			kept(long), func() []*client { return inRun(fmt.Sprint(time.Now().UnixNano())) })
	}
}
