package servers_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	rt "github.com/shipyard-dev/shipyard/services/registry/internal/registrytest"
	"github.com/shipyard-dev/shipyard/services/registry/internal/servers"
)

// An engine counts the containers that it is asked to start.
type engine struct {
	runnerv1.ContainerServiceClient
	started int
	// stopped is the bundle of the one container that it has.
	stopped string
}

func (e *engine) Start(_ context.Context, r *runnerv1.StartRequest, _ ...grpc.CallOption) (*runnerv1.StartResponse, error) {
	e.started++
	e.stopped = r.GetBundleDigest()
	return &runnerv1.StartResponse{}, nil
}

func (e *engine) Resume(context.Context, *runnerv1.ResumeRequest, ...grpc.CallOption) (*runnerv1.ResumeResponse, error) {
	e.started++
	return &runnerv1.ResumeResponse{}, nil
}

func (e *engine) Inspect(context.Context, *runnerv1.InspectRequest, ...grpc.CallOption) (*runnerv1.InspectResponse, error) {
	found := &registryv1.Container{
		Name:         rt.Teller,
		State:        registryv1.ContainerState_CONTAINER_STATE_STOPPED,
		BundleDigest: e.stopped,
	}
	return &runnerv1.InspectResponse{Containers: []*runnerv1.Inspected{{Container: found}}}, nil
}

func newService(w *rt.World, e *engine) *servers.Service {
	w.PushTeller()
	return &servers.Service{Store: w.Store, Projects: w.Projects, Gates: w.Gates, Keys: w.Keys, Containers: e}
}

func TestOnlyATeamsOwnCleanPassIsRun(t *testing.T) {
	w, e := rt.New(t), &engine{}
	s := newService(w, e)
	run := func(team, gate string) error {
		request := &registryv1.RunServerRequest{GateId: gate, TokenSha256: apiclient.HashServerToken("secret")}
		_, err := s.RunServer(rt.As(t, team), request)
		return err
	}
	passed, failed, harmed, unfinished := w.Start(), w.Start(), w.Start(), w.Start()
	w.Play(passed, "1", rt.Pass)
	w.Play(failed, "2", rt.Fail)
	w.Play(harmed, "3", rt.Pass)
	w.Play(w.Start(), "3", rt.Harm)
	w.Build(unfinished, "4", 1)
	for _, gate := range []string{failed, harmed, unfinished} {
		rt.WantCode(t, run("red", gate), codes.FailedPrecondition)
	}
	rt.WantCode(t, run("blue", passed), codes.NotFound)
	rt.Must(t, run("red", passed))
	if actions := w.Actions(); e.started != 1 || !slices.Equal(actions, []string{"project.pushed", "server.run"}) {
		t.Errorf("%d containers were started, and the audit chain has %v", e.started, actions)
	}

	start := func() error {
		_, err := s.StartServer(rt.As(t, "red"), &registryv1.StartServerRequest{Name: rt.Teller})
		return err
	}
	rt.Must(t, start())
	w.Play(w.Start(), "1", rt.Harm)
	if rt.WantCode(t, start(), codes.FailedPrecondition); e.started != 2 {
		t.Errorf("with a standing failure, the starts come to %d", e.started)
	}
}

func TestAServerIsPutOnlyUnderANameThatIsFreeOrItsTeams(t *testing.T) {
	w := rt.New(t)
	s := newService(w, nil)
	put := func(by, name, team string) error {
		request := &registryv1.PutServerRequest{Name: name, Yaml: "name: " + name + "\nteam: " + team}
		_, err := s.PutServer(rt.As(t, by), request)
		return err
	}
	rt.Must(t, errors.Join(put("red", "desk", "red"), put("red", "desk", "red")))
	rt.WantCode(t, put("blue", "desk", "blue"), codes.PermissionDenied)
	rt.WantCode(t, put("blue", "till", "red"), codes.PermissionDenied)
	rt.WantCode(t, put("red", rt.Teller, "red"), codes.AlreadyExists)
}
