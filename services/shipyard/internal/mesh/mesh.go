// Package mesh joins services that run as separate processes. Each tells the registry where it is and
// learns of the others, so the registry's address is the only one to set.
package mesh

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

const (
	// patience is how long a call waits for a service that has no replica ready.
	patience  = 20 * time.Second
	lookEvery = 20 * time.Millisecond
	// A replica that has frozen is cut off after both of these. gRPC allows no shorter first one.
	pingAfter, pingLimit = 10 * time.Second, 4 * time.Second
	announceLimit        = 2 * time.Second

	ready = registryv1.ReplicaState_REPLICA_STATE_READY
)

// A Mesh is one process's view of the others. It is safe for concurrent use.
type Mesh struct {
	// TLS is what every connection between services uses.
	TLS     *tls.Config
	seeds   []string
	options []grpc.DialOption
	// turns has a counter for each method.
	turns sync.Map

	mu       sync.Mutex
	replicas []*registryv1.Replica
	conns    map[string]*grpc.ClientConn

	// announcing guards registry, which is the connection that last took an announcement.
	announcing sync.Mutex
	registry   *grpc.ClientConn
}

// New contacts nothing. Seeds are addresses of the registry.
func New(seeds []string, secured *tls.Config, options ...grpc.DialOption) *Mesh {
	return &Mesh{TLS: secured, seeds: seeds, conns: map[string]*grpc.ClientConn{}, options: append(options,
		grpc.WithTransportCredentials(credentials.NewTLS(secured)), grpc.WithNoProxy(), grpc.WithIdleTimeout(0),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: pingLimit, PermitWithoutStream: true}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: pingLimit,
		}),
	)}
}

// ServerOptions are for the gRPC server that the others call.
func (m *Mesh) ServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.Creds(credentials.NewTLS(m.TLS)), grpc.ChainUnaryInterceptor(markAnswered),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingLimit}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingAfter / 2, PermitWithoutStream: true}),
	}
}

// Announce tells a registry about this process, and takes in what it knows. While none answers, the
// last view stands.
func (m *Mesh) Announce(ctx context.Context, request *registryv1.AnnounceRequest) error {
	m.announcing.Lock()
	defer m.announcing.Unlock()
	var err error
	if m.registry != nil {
		if err = m.announceTo(ctx, request); err == nil {
			return nil
		}
	}
	var addresses []string
	for _, replica := range m.of(Registry) {
		if replica.GetState() == ready {
			addresses = append(addresses, replica.GetAddress())
		}
	}
	addresses = append(addresses, m.seeds...)
	first := int(m.turnOf(Registry) % uint64(len(addresses)))
	for _, address := range slices.Concat(addresses[first:], addresses[:first]) {
		if m.registry, err = grpc.NewClient("passthrough:///"+address, m.options...); err == nil {
			if err = m.announceTo(ctx, request); err == nil {
				return nil
			}
		}
	}
	return fmt.Errorf("no registry answers at %v: %s", m.seeds, status.Convert(err).Message())
}

func (m *Mesh) announceTo(ctx context.Context, request *registryv1.AnnounceRequest) error {
	ctx, cancel := context.WithTimeout(ctx, announceLimit)
	defer cancel()
	response, err := registryv1.NewRecordServiceClient(m.registry).Announce(ctx, request)
	if err != nil {
		_ = m.registry.Close()
		m.registry = nil
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.replicas = response.GetReplicas()
	for address, conn := range m.conns {
		known := slices.ContainsFunc(m.replicas, func(r *registryv1.Replica) bool { return r.GetAddress() == address })
		if state := conn.GetState(); !known && state != connectivity.Ready && state != connectivity.Idle {
			_ = conn.Close()
			delete(m.conns, address)
		} else if !known {
			conn.Connect() // If it has gone, this fails, and the next announcement closes it.
		}
	}
	return nil
}

// Close ends every connection.
func (m *Mesh) Close() {
	m.announcing.Lock()
	defer m.announcing.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, conn := range m.conns {
		_ = conn.Close()
	}
	if m.registry != nil {
		_ = m.registry.Close()
	}
}

func (m *Mesh) of(service string) (replicas []*registryv1.Replica) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, replica := range m.replicas {
		if replica.GetService() == service {
			replicas = append(replicas, replica)
		}
	}
	return replicas
}

// connected returns nil unless the replica can be called now.
func (m *Mesh) connected(replica *registryv1.Replica) *grpc.ClientConn {
	m.mu.Lock()
	defer m.mu.Unlock()
	conn := m.conns[replica.GetAddress()]
	if conn == nil {
		var err error
		if conn, err = grpc.NewClient("passthrough:///"+replica.GetAddress(), m.options...); err != nil {
			return nil
		}
		m.conns[replica.GetAddress()] = conn
	}
	if conn.GetState() != connectivity.Ready {
		conn.Connect()
		return nil
	}
	return conn
}

// rank orders the ready replicas by preference: in turn, or else always alike for one key.
func rank(replicas []*registryv1.Replica, key string, turn uint64) []*registryv1.Replica {
	score := func(name string) uint64 {
		if name == key {
			return 1<<64 - 1
		}
		h := fnv.New64a()
		h.Write([]byte(key + " " + name))
		sum := h.Sum64() * 0x9e3779b97f4a7c15 // FNV alone ranks names that differ at their end alike for every key.
		return sum ^ sum>>32
	}
	// A shard that is down for the moment keeps its keys, since no other has its state.
	shard := ""
	for _, replica := range replicas {
		if other := replica.GetShard(); key != "" && other != "" && (shard == "" || score(other) > score(shard)) {
			shard = other
		}
	}
	replicas = slices.DeleteFunc(
		replicas,
		func(r *registryv1.Replica) bool { return r.GetState() != ready || shard != "" && r.GetShard() != shard },
	)
	if key != "" {
		slices.SortFunc(replicas, func(a, b *registryv1.Replica) int { return cmp.Compare(score(b.GetId()), score(a.GetId())) })
	} else if len(replicas) > 0 {
		first := int(turn % uint64(len(replicas)))
		replicas = slices.Concat(replicas[first:], replicas[:first])
	}
	return replicas
}

// errLater makes await go on to the next replica, and then look again.
var errLater = errors.New("the replica cannot be reached now")

// await offers a service's replicas to use, until it takes one.
func (m *Mesh) await(ctx context.Context, service, key string, turn uint64, use func(*registryv1.Replica) error) error {
	for start := time.Now(); time.Since(start) < patience; time.Sleep(lookEvery) {
		for _, replica := range rank(m.of(service), key, turn) {
			if err := use(replica); !errors.Is(err, errLater) {
				return err
			}
		}
		if ctx.Err() != nil {
			return status.FromContextError(ctx.Err()).Err()
		}
	}
	return status.Errorf(codes.Unavailable, "no %s has been ready for %v; shipyard doctor shows each service", service, patience)
}
