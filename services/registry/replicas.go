package registry

import (
	"context"
	"errors"
	"fmt"
	"net"

	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// Announce is how services find each other.
func (r *Registry) Announce(ctx context.Context, request *registryv1.AnnounceRequest) (*registryv1.AnnounceResponse, error) {
	var rows store.SaveReplicasParams
	for _, replica := range request.GetReplicas() {
		if host, port, err := net.SplitHostPort(replica.GetAddress()); err == nil && host == "" {
			from, _ := peer.FromContext(ctx)
			host, _, _ = net.SplitHostPort(from.Addr.String())
			replica.Address = net.JoinHostPort(host, port)
		}
		encoded, err := proto.Marshal(replica)
		if err != nil {
			return nil, err
		}
		rows.Ids, rows.Services, rows.Replicas = append(rows.Ids, replica.GetId()),
			append(rows.Services, replica.GetService()), append(rows.Replicas, encoded)
		rows.States, rows.Slots = append(rows.States, int32(replica.GetState())), append(rows.Slots, replica.GetSlots())
	}
	if err := r.store.SaveReplicas(ctx, rows); err != nil {
		return nil, err
	}
	replicas, err := r.replicas(ctx)
	return &registryv1.AnnounceResponse{Replicas: replicas}, err
}

func (r *Registry) replicas(ctx context.Context) (replicas []*registryv1.Replica, err error) {
	rows, err := r.store.ListReplicas(ctx)
	for _, row := range rows {
		replica := &registryv1.Replica{}
		if err = errors.Join(err, proto.Unmarshal(row.Replica, replica)); row.Gone {
			replica.State = registryv1.ReplicaState_REPLICA_STATE_GONE
		}
		replicas = append(replicas, replica)
	}
	return replicas, err
}

// ListServices says how each service is, and what they stand on.
func (r *Registry) ListServices(
	ctx context.Context,
	_ *registryv1.ListServicesRequest,
) (*registryv1.ListServicesResponse, error) {
	replicas, err := r.replicas(ctx)
	if err != nil {
		return nil, err
	}
	response := &registryv1.ListServicesResponse{}
	for _, name := range r.cfg.Services {
		service := &registryv1.ServiceStatus{Name: name}
		for _, replica := range replicas {
			if replica.GetService() != name {
				continue
			}
			if service.Replicas = append(service.Replicas, replica); replica.GetState() == registryv1.ReplicaState_REPLICA_STATE_READY {
				service.Ready++
			}
		}
		response.Services = append(response.Services, service)
	}
	for _, dependency := range []struct {
		name     string
		describe func(context.Context) (string, error)
	}{{"Postgres", r.describePostgres}, {"NATS", r.cfg.Bus.Describe}, {"audit stream", r.auditlogService.Describe},
		{"data key", r.describeDataKey}} {
		detail, err := dependency.describe(ctx)
		if err != nil {
			detail = err.Error()
		}
		response.Dependencies = append(
			response.Dependencies,
			&registryv1.Dependency{Name: dependency.name, Ok: err == nil, Detail: detail},
		)
	}
	response.LiveDependencies, err = r.LiveDependencies(ctx, "", "")
	return response, err
}

func (r *Registry) describePostgres(ctx context.Context) (string, error) {
	backlog, err := r.Backlog(ctx)
	if err == nil && !backlog.Syncs && !r.cfg.Scratch {
		err = errors.New("fsync is off, so a power cut would lose verdicts and approvals")
	}
	const format = "version %s; gates under way: %d; attempts to play: %d"
	return fmt.Sprintf(format, backlog.Postgres, backlog.Gates, backlog.Attempts), err
}

// Backlog counts the work that waits.
func (r *Registry) Backlog(ctx context.Context) (store.GetBacklogRow, error) {
	return r.store.GetBacklog(ctx)
}
