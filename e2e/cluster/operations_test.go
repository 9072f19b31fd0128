package cluster

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/e2e/internal/cluster"
)

func TestOneTraceFollowsADeployThroughEveryService(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	traces := map[string][]string{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		export := &collector.ExportTraceServiceRequest{}
		if err := proto.Unmarshal(body, export); err != nil || strings.Contains(string(body), "teller-0") {
			t.Errorf("an export cannot be read, or holds a user's message: %v", err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, process := range export.GetResourceSpans() {
			service := ""
			for _, attribute := range process.GetResource().GetAttributes() {
				if attribute.GetKey() == "service.name" {
					service = attribute.GetValue().GetStringValue()
				}
			}
			for _, scope := range process.GetScopeSpans() {
				for _, span := range scope.GetSpans() {
					id := string(span.GetTraceId())
					traces[id] = append(traces[id], service+": "+span.GetName())
					for _, a := range span.GetAttributes() {
						traces[id] = append(traces[id], fmt.Sprint(a.GetKey(), "=", a.GetValue().GetStringValue(), a.GetValue().GetIntValue()))
					}
				}
			}
		}
	}))
	t.Cleanup(server.Close)
	// More attempts than are queued at first.
	w := newWorld(t, agent("teller", 80))
	w.Variables = append(w.Variables, "OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL, "OTEL_BSP_SCHEDULE_DELAY=200")
	w.Start(1)
	w.want("runs show teller-0", 2, "teller-0") // An error that quotes its request.
	w.want("deploy teller", 0, "LIVE")
	var missing []string
	if !cluster.Soon(func() bool {
		mu.Lock()
		defer mu.Unlock()
		for _, spans := range traces {
			if !slices.Contains(spans, "shipyard-front: shipyard.registry.v1.VersionService/Deploy") {
				continue
			}
			missing = slices.DeleteFunc([]string{
				"shipyard-bundler: process DeployRequested", "shipyard-registry: process BundleBuilt",
				"shipyard-twin-pool: shipyard.twin.v1.TwinPoolService/Lease",
				"shipyard-gate-worker: invoke_agent teller", "shipyard-gate-worker: execute_tool pay",
				"shipyard-model-router: chat m",
				"shipyard-registry: process AttemptGraded", "shipyard-registry: process GateDecided",
				"shipyard-runner: process VersionPromoted",
				"gen_ai.provider.name=openai0", "gen_ai.request.model=m0", "gen_ai.usage.input_tokens=100",
				"gen_ai.usage.output_tokens=10", "gen_ai.tool.name=pay0",
			}, func(span string) bool { return slices.Contains(spans, span) })
			return len(missing) == 0 && strings.Count(strings.Join(spans, "\n"), "process AttemptQueued") == 80
		}
		return false
	}) {
		t.Errorf("the deploy's trace lacks an attempt, or %q", missing)
	}

	if got := w.Replicas["model-router"][0].Metric("shipyard_model_tokens_total", `"openai/m"`, `"input"`); got != 16000 {
		t.Errorf("the router counted %v tokens in, want 16000", got)
	}
	if got := w.Replicas["gate-worker"][0].Metric("shipyard_event_seconds_count", "AttemptQueued", `"done"`); got != 80 {
		t.Errorf("the worker counted %v attempts, want 80", got)
	}
	for service, replicas := range w.Replicas {
		log, _ := os.ReadFile(replicas[0].Log)
		for line := range strings.Lines(string(log)) {
			var entry struct{ Time, Level, Msg, Service string }
			if json.Unmarshal([]byte(line), &entry) != nil || entry.Service != service || entry.Level == "" {
				t.Errorf("%s logged %s", service, line)
			}
		}
	}
}

func TestRetentionKeepsWhatCanBeRolledBackTo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, agent("teller", 1), "-- policies/p.yaml --\n{name: ask, tools: [pay], require_approval: args.ref == 'waits'}")
	w.Variables = append(
		w.Variables,
		"SHIPYARD_KEEP_RUNS=30d",
		"SHIPYARD_KEEP_GATES=30d",
		"SHIPYARD_KEEP_AUDIT_STREAM=7d",
		"SHIPYARD_RETENTION_INTERVAL=200ms",
	)
	w.Start(1)
	// Each version has a mark in a file of its bundle, and another in its schema.
	deploy := func(mark, flags string, code int) {
		w.write(
			"-- blocks/mark.md --\nblock-of-"+mark,
			"-- agents/teller/agent.yaml --\n{name: teller, goal: Pay., profile: main, tools: [pay], inherit: [mark]}",
			"-- schema.sql --\ncreate table payments (ref text, amount numeric); -- schema-of-"+mark,
		)
		w.want("deploy teller"+flags, code)
	}
	deploy("retired", "", 0)
	deploy("rejected", " --model dummy/idle", 1)
	deploy("live", "", 0)
	deploy("held", " --hold", 0)
	old, _ := w.say("teller", "old")
	waits, _ := w.say("teller", "waits")
	joined, _ := w.say("teller", "waits")
	stored := func(mark string) (n int) {
		if err := w.Platform.Pool.QueryRow(t.Context(), "select count(*) from blobs where position($1 in head) > 0", []byte(mark)).
			Scan(&n); err != nil {
			t.Fatal(err)
		}
		return n
	}
	if stored("block-of-rejected") == 0 || stored("schema-of-rejected") == 0 {
		t.Fatal("the marks cannot be found, so their loss would show nothing")
	}
	w.sql(w.Platform, `update runs set started_at = started_at - interval '31 days', held_until = held_until - interval '31 days';
		update calls set updated_at = updated_at - interval '31 days'; update gates set updated_at = updated_at - interval '31 days';
		update blobs set used_at = used_at - interval '31 days'`)
	recent, _ := w.say("teller", "recent")
	w.until("the rejected version's files are gone", func() bool { return stored("-of-rejected") == 0 })
	w.until("it is audited", func() bool { return strings.Contains(w.want("audit --action retention", 0).Stdout, "files") })
	w.want("runs show "+old.Done.GetRunId(), 2, "there is no run")
	w.want("runs show "+waits.Done.GetRunId(), 0)
	w.want("runs show "+joined.Done.GetRunId(), 0)
	w.want("runs show "+recent.Done.GetRunId(), 0)
	w.want("versions teller", 0, "rejected")
	w.want("audit verify", 0)

	// Nothing may be left in a cache.
	w.sql(w.Twins, "delete from shipyard_templates")
	for _, service := range []string{"runner", "twin-pool", "bundler"} {
		w.Replicas[service][0].Stop(syscall.SIGTERM)
		w.Replicas[service][0].Start()
	}
	w.AwaitReady()
	w.want("diff teller 1 3", 0, "block-of-retired", "block-of-live")
	for _, change := range []string{"rollback teller 1", "promote teller 4", "rollback teller 3"} {
		w.want(change, 0)
		if turn, err := w.say("teller", "after"); err != nil || turn.Tools[0].GetOutcome() != "ok" {
			t.Errorf("after %s: %v, %v", change, turn.Tools, err)
		}
	}
}
