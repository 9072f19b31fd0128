// Package registrytest sets up parts of the registry for their tests, on a real Postgres and NATS.
// The bundler is a stand-in, and a test reports each attempt's result itself.
package registrytest

import (
	"cmp"
	"context"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/bundle/attest"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/infra/bus/bustest"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/services/registry/internal/gates"
	"github.com/shipyard-dev/shipyard/services/registry/internal/projects"
	"github.com/shipyard-dev/shipyard/services/registry/internal/seal"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// Project is the one project of a World.
const Project = "shop"

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantCode checks an error's gRPC code.
func WantCode(t testing.TB, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Fatalf("got %v, want %v", err, want)
	}
}

// As acts as an admin of one team, or of all if the team is empty.
func As(t testing.TB, team string) context.Context {
	return access.With(t.Context(), &registryv1.Token{Name: cmp.Or(team, "root"), Team: team, Roles: []string{access.Admin}})
}

// A World has the parts that most others need.
type World struct {
	Store    *store.Store
	Blobs    *blobs.Store
	Sealer   seal.Sealer
	Keys     attest.Keys
	Bundler  bundlerv1.BundlerServiceClient
	Projects *projects.Service
	Gates    *gates.Service

	t *testing.T
}

// New makes an empty registry, and marks the test as parallel.
func New(t *testing.T) *World {
	t.Helper()
	t.Parallel()
	s, err := store.Open(t.Context(), pgtest.URL(t))
	Must(t, err)
	t.Cleanup(s.Close)
	events, err := bus.Open(t.Context(), bustest.Conn(t))
	Must(t, err)
	w := &World{Store: s, Blobs: blobs.New(store.Files{Queries: s.Queries}), Keys: attest.Keys{Home: t.TempDir()}, t: t}
	w.Sealer, err = seal.New(func() ([][32]byte, error) { return [][32]byte{{1}}, nil })
	Must(t, err)
	w.Bundler = bundler{files: w.Blobs}
	w.Projects = projects.New(projects.Config{Store: s, Blobs: w.Blobs, Bundler: w.Bundler})
	w.Gates = gates.New(gates.Config{
		Store: s, Blobs: w.Blobs, Bus: events, Projects: w.Projects, Bundler: w.Bundler, Keys: w.Keys,
		FailuresDir: t.TempDir(), MaxDeploysPerHour: 100,
	})
	return w
}

// Push makes files the project's. They are given as a path, its text, the next path and so on.
func (w *World) Push(pathsAndTexts ...string) {
	w.t.Helper()
	source := &bundlerv1.Source{}
	for pair := range slices.Chunk(pathsAndTexts, 2) {
		source.Files = append(source.Files, &bundlerv1.SourceFile{Path: pair[0], Content: []byte(pair[1])})
	}
	digest, err := w.Blobs.PutMessage(w.t.Context(), source)
	Must(w.t, err)
	_, err = w.Projects.PushProject(As(w.t, ""), &registryv1.PushProjectRequest{Project: Project, SourceDigest: digest})
	Must(w.t, err)
}

// Actions lists the audit chain's actions, oldest first.
func (w *World) Actions() (actions []string) {
	w.t.Helper()
	rows, err := w.Store.ListAudit(w.t.Context(), store.ListAuditParams{PageSize: 1000})
	Must(w.t, err)
	for _, row := range rows {
		actions = append(actions, row.Action)
	}
	return actions
}
