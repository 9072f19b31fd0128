package standalone

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// buckets are in seconds.
var buckets = [...]float64{0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60}

// A series counts one tool's calls.
type series struct {
	outcomes map[string]int
	within   [len(buckets)]int
	count    int
	seconds  float64
}

func (s *series) add(e *entry) {
	s.outcomes[e.Outcome]++
	s.count, s.seconds = s.count+1, s.seconds+e.took.Seconds()
	for i, limit := range buckets {
		if e.took.Seconds() <= limit {
			s.within[i]++
		}
	}
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// An exposition is Prometheus text.
type exposition struct{ bytes.Buffer }

func (x *exposition) family(name, kind, help string) {
	fmt.Fprintf(x, "# HELP shipyard_%s %s\n# TYPE shipyard_%[1]s %[3]s\n", name, help, kind)
}

// sample takes labels as names and values in turn.
func (x *exposition) sample(name string, value any, labels ...string) {
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+labelEscapes.Replace(pair[1])+`"`)
	}
	if on, ok := value.(bool); ok {
		value = map[bool]int{true: 1}[on]
	}
	fmt.Fprintf(x, "shipyard_%s %v\n", strings.TrimSuffix(name+"{"+strings.Join(pairs, ",")+"}", "{}"), value)
}

func (s *Server) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	now, x := s.status(false), &exposition{}
	x.family("bundle_info", "gauge", "The bundle that is served.")
	x.sample("bundle_info", 1, "name", now.Name, "version", now.Version, "digest", now.BundleDigest)
	x.family("tool_available", "gauge", "Whether a tool is listed.")
	for _, t := range now.Tools {
		x.sample("tool_available", t.Available, "tool", t.Name)
	}
	x.family("dependency_available", "gauge", "Whether a dependency passed its latest probe.")
	for _, d := range now.Dependencies {
		x.sample("dependency_available", d.Available, "kind", d.Kind, "name", d.Name)
	}
	x.family("unsettled_calls", "gauge", "Calls whose outcome is unknown, and that wait for a person.")
	x.sample("unsettled_calls", len(now.UnknownCalls))
	x.family("audit_lines_lost", "gauge", "Whether a write to the audit log has failed.")
	x.sample("audit_lines_lost", now.AuditError != "")
	s.audit.expose(x)
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = x.WriteTo(w)
}

func (a *audit) expose(x *exposition) {
	a.mu.Lock()
	defer a.mu.Unlock()
	tools := slices.Sorted(maps.Keys(a.series))
	x.family("tool_calls_total", "counter", "Calls, by how they ended.")
	for _, tool := range tools {
		for _, outcome := range slices.Sorted(maps.Keys(a.series[tool].outcomes)) {
			x.sample("tool_calls_total", a.series[tool].outcomes[outcome], "tool", tool, "outcome", outcome)
		}
	}
	x.family("tool_call_seconds", "histogram", "How long calls took, with any wait for approval.")
	for _, tool := range tools {
		s := a.series[tool]
		for i, limit := range buckets {
			x.sample("tool_call_seconds_bucket", s.within[i], "tool", tool, "le", fmt.Sprint(limit))
		}
		x.sample("tool_call_seconds_bucket", s.count, "tool", tool, "le", "+Inf")
		x.sample("tool_call_seconds_sum", s.seconds, "tool", tool)
		x.sample("tool_call_seconds_count", s.count, "tool", tool)
	}
}
