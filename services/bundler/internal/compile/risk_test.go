package compile

import (
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
)

func TestProxiedRisk(t *testing.T) {
	const local, remote = "http://127.0.0.1:9/mcp", "https://example.com/mcp"
	hints := func(text string) string { return `{"description": "d", "annotations": {` + text + `}}` }
	for name, tc := range map[string]struct {
		tool, definition, url string
		authenticated         bool
		want                  bundle.Risk
	}{
		"no points":                     {"get", hints(`"readOnlyHint": true`), local, false, "L1"},
		"never below L1":                {"get", hints(`"readOnlyHint": true, "idempotentHint": true`), local, false, "L1"},
		"remote and open-world":         {"get", hints(`"readOnlyHint": true, "openWorldHint": true`), remote, false, "L3"},
		"a variable counts as remote":   {"get", hints(`"readOnlyHint": true`), "${URL}", false, "L2"},
		"a write":                       {"put", hints(``), local, false, "L2"},
		"destructive and idempotent":    {"put", hints(`"destructiveHint": true, "idempotentHint": true`), local, false, "L3"},
		"destructive alone":             {"put", hints(`"destructiveHint": true`), local, false, "L5"},
		"named like a delete":           {"purge_cache", hints(`"readOnlyHint": true`), local, false, "L5"},
		"not a dropdown":                {"dropdown", hints(`"readOnlyHint": true`), local, false, "L1"},
		"a remote write with a token":   {"put", hints(``), remote, true, "L3"},
		"a remote write without":        {"put", hints(``), remote, false, "L5"},
		"undescribed arguments":         {"put", `{"description": "d", "inputSchema": {"properties": {"a": {}}}}`, local, false, "L3"},
		"no description or annotations": {"put", `{}`, local, false, "L4"},
	} {
		tool := &bundle.Tool{Name: "t", Body: bundle.Body{Proxy: &bundle.Proxy{Tool: tc.tool}}}
		if got := proxiedRisk(tool, exact.Object(tc.definition), tc.url, tc.authenticated); got != tc.want {
			t.Errorf("%s: %s, want %s", name, got, tc.want)
		}
	}
}

func TestTheLibraryRatesEveryKindOfTool(t *testing.T) {
	library := Describe(&bundlerv1.Source{Files: []*bundlerv1.SourceFile{
		{Path: "shipyard.yaml", Content: []byte("{name: p, upstreams: {u: 'http://127.0.0.1:9/mcp'}}")},
		{Path: "tools/all.yaml", Content: []byte(`{name: L0, description: d, script: return 1}
--- {name: L2, description: d, read_only: true, sql: select 1}
--- {name: L3, description: d, script: "db.query('delete from t')"}
--- {name: L3.http, description: d, read_only: true, http: {url: "https://example.com"}}
--- {name: L4, description: d, script: return 1, allow_hosts: ["*"]}
--- {name: L4.proxy, description: d, proxy: {upstream: u, tool: t}}
--- {name: L5, description: d, destructive: true, sql: select 1}
--- {name: L5.unknown, description: d, proxy: {upstream: nowhere, tool: t}}`)},
	}}, NewPackLister())
	if len(library.GetTools()) != 8 {
		t.Fatalf("the library has %v", library.GetTools())
	}
	for _, tool := range library.GetTools() {
		if tool.GetRisk() != tool.GetName()[:2] {
			t.Errorf("%s is rated %q", tool.GetName(), tool.GetRisk())
		}
	}
}
