package runs_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/pkg/serve/servetest"
	"github.com/shipyard-dev/shipyard/services/registry/internal/registrytest"
	"github.com/shipyard-dev/shipyard/services/registry/internal/runs"
	"github.com/shipyard-dev/shipyard/services/registry/internal/seal"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// records calls the service as gRPC would, with a copy of each request that it could change.
type records struct{ *runs.Service }

func (r records) OpenRun(
	ctx context.Context, request *registryv1.OpenRunRequest, _ ...grpc.CallOption,
) (*registryv1.OpenRunResponse, error) {
	return r.Service.OpenRun(ctx, request)
}

func (r records) SaveRun(
	ctx context.Context, request *registryv1.SaveRunRequest, _ ...grpc.CallOption,
) (*registryv1.SaveRunResponse, error) {
	return r.Service.SaveRun(ctx, proto.CloneOf(request))
}

func (r records) GetCalls(
	ctx context.Context, request *registryv1.GetCallsRequest, _ ...grpc.CallOption,
) (*registryv1.GetCallsResponse, error) {
	return r.Service.GetCalls(ctx, request)
}

func (r records) HoldHistory(
	ctx context.Context, request *registryv1.HoldHistoryRequest, _ ...grpc.CallOption,
) (*registryv1.HoldHistoryResponse, error) {
	return r.Service.HoldHistory(ctx, request)
}

func (r records) SaveUndos(
	ctx context.Context, request *registryv1.SaveUndosRequest, _ ...grpc.CallOption,
) (*registryv1.SaveUndosResponse, error) {
	return r.Service.SaveUndos(ctx, proto.CloneOf(request))
}

func (r records) decide(ctx context.Context, id string, to registryv1.CallState) (err error) {
	ctx = access.With(ctx, &registryv1.Token{Name: "colleague", Roles: []string{access.Approver}})
	if decision, ok := map[registryv1.CallState]registryv1.Decision{
		serve.Approved: registryv1.Decision_DECISION_APPROVE, serve.Denied: registryv1.Decision_DECISION_DENY,
	}[to]; ok {
		_, err = r.DecideApproval(ctx, &registryv1.DecideApprovalRequest{CallId: id, Decision: decision})
	} else {
		_, err = r.SettleCall(ctx, &registryv1.SettleCallRequest{CallId: id, State: to})
	}
	return err
}

// newService opens a registry at url that has one live agent. The direct URL is not through a pooler.
func newService(t *testing.T, url, direct string) *runs.Service {
	sealer, err := seal.New(func() ([][32]byte, error) { return [][32]byte{{1}}, nil })
	registrytest.Must(t, err)
	s, err := store.Open(t.Context(), url)
	registrytest.Must(t, err)
	t.Cleanup(s.Close)
	conn, err := pgx.Connect(t.Context(), direct)
	registrytest.Must(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), `with agent as (
			insert into agents (project, name, team, live_version) values ($1, $2, '', 1) on conflict do nothing returning *)
		insert into versions (project, name, number, request_order, state, created_by)
		select project, name, 1, 1, 0, '' from agent`, servetest.Project, servetest.Name)
	registrytest.Must(t, err)
	return &runs.Service{Store: s, Sealer: sealer, ApprovalTTL: time.Hour}
}

func TestTheRegistryConforms(t *testing.T) {
	t.Parallel()
	pgtest.EachRoute(t, func(t *testing.T, reach func(string) string) {
		t.Parallel()
		direct := pgtest.URL(t)
		url := reach(direct)
		servetest.Run(t, url, func() servetest.Subject {
			r := records{newService(t, url, direct)}
			return servetest.Subject{Store: r, Decide: r.decide}
		})
	})
}
