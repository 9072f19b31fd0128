package standalone

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/infra/version"
)

// A Status is the answer of /status.
type Status struct {
	// State is ready, or degraded while a tool or a dependency is unavailable.
	State        string             `json:"state"`
	Name         string             `json:"name"`
	Version      string             `json:"version"`
	BundleDigest string             `json:"bundle_digest"`
	Runtime      string             `json:"runtime"`
	StartedAt    time.Time          `json:"started_at"`
	RunWindow    string             `json:"run_window"`
	Tools        []ToolStatus       `json:"tools"`
	Dependencies []DependencyStatus `json:"dependencies"`
	PendingCalls []*entry           `json:"pending_calls"`
	StateError   string             `json:"state_error,omitempty"`
	UnknownCalls []*entry           `json:"unknown_calls"`
	RecentCalls  []*entry           `json:"recent_calls"`
	AuditError   string             `json:"audit_error,omitempty"`
}

// Availability has a reason if it is false.
type Availability struct {
	Available bool   `json:"available"`
	Reason    string `json:"reason,omitempty"`
}

func availability(err error) Availability {
	if err != nil {
		return Availability{Reason: err.Error()}
	}
	return Availability{Available: true}
}

// A ToolStatus is that of one offer.
type ToolStatus struct {
	Name     string `json:"name"`
	Kind     string `json:"kind"`
	Risk     string `json:"risk"`
	Approval string `json:"approval"`
	Availability
}

// A DependencyStatus is what the latest probe found.
type DependencyStatus struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Availability
	Digest string   `json:"digest,omitempty"`
	Drift  []string `json:"drift,omitempty"`
}

// status has the rows of waiting calls only for the approver.
func (s *Server) status(approver bool) Status {
	now := Status{
		State: "ready", Name: s.bundle.Server.Name, Version: s.bundle.Server.Version,
		BundleDigest: s.report.GetBundleDigest(), Runtime: version.Version,
		StartedAt: s.started, RunWindow: s.RunWindow.String(), Dependencies: []DependencyStatus{},
	}
	var err error
	if now.PendingCalls, now.UnknownCalls, err = s.waiting(approver); err != nil {
		now.StateError = status.Convert(err).Message()
	}
	if len(s.Unavailable()) > 0 || err != nil {
		now.State = "degraded"
	}
	for _, o := range s.offers {
		now.Tools = append(now.Tools, ToolStatus{o.Name, o.Kind, string(o.Risk), o.Approval, availability(o.withheld())})
	}
	for _, d := range s.dependencies {
		found := d.latest.Load()
		now.Dependencies = append(
			now.Dependencies,
			DependencyStatus{d.kind, d.name, availability(found.down), found.digest, found.drift},
		)
	}
	s.audit.flush()
	s.audit.mu.Lock()
	defer s.audit.mu.Unlock()
	now.RecentCalls, now.AuditError = append([]*entry{}, s.audit.recent...), availability(s.audit.failure).Reason
	slices.Reverse(now.RecentCalls)
	return now
}

// Unavailable names the dependencies that are down, and the upstreams that have changed a tool.
func (s *Server) Unavailable() (names []string) {
	for _, d := range s.dependencies {
		down := d.down() != nil
		for _, t := range s.tools {
			down = down || d.kind == "upstream" && slices.Contains(t.dependencies, d) && t.proxied.Withheld() != nil
		}
		if down {
			names = append(names, d.String())
		}
	}
	return names
}

func (s *Server) serveReady(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, "ready\n")
	for _, name := range append(s.Unavailable(), s.changedUpstreamTools()...) {
		_, _ = io.WriteString(w, name+"\n")
	}
}

// changedUpstreamTools spells each as the manifest's sources do, for shipyard status.
func (s *Server) changedUpstreamTools() (names []string) {
	for _, frozen := range s.bundle.Tools {
		t := s.tools[frozen.Name]
		if t.proxied != nil && t.proxied.Withheld() != nil &&
			!slices.ContainsFunc(t.dependencies, func(d *dependency) bool { return d.kind == "upstream" && d.down() != nil }) {
			names = append(names, "upstream tool "+frozen.Proxy.Upstream+"/"+frozen.Proxy.Tool)
		}
	}
	return names
}

func (s *Server) serveStatus(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(s.status(matches(bearer(r), s.ApproverHash)))
}
