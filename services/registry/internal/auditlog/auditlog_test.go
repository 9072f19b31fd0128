package auditlog_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/audit"
	"github.com/shipyard-dev/shipyard/pkg/infra/bus/bustest"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/auditlog"
	rt "github.com/shipyard-dev/shipyard/services/registry/internal/registrytest"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

func TestEntriesThatRaceFormOneChainWhichRefillsALostStream(t *testing.T) {
	w, ctx := rt.New(t), t.Context()
	js, err := jetstream.New(bustest.Conn(t))
	rt.Must(t, err)
	s := &auditlog.Service{Store: w.Store, Streams: js}
	const entries = 30
	refused := errors.New("refused")
	var writers errgroup.Group
	for n := range 2 * entries {
		writers.Go(func() error {
			err := w.Store.Commit(ctx, func(c *store.Change) error {
				c.Audit("ann", "thing.done", rt.Project, "red", fmt.Sprint(n), nil)
				if n%2 == 1 {
					return refused
				}
				return nil
			})
			if errors.Is(err, refused) {
				return nil
			}
			return errors.Join(err, s.Relay(ctx))
		})
	}
	rt.Must(t, writers.Wait())
	for range 2 {
		rt.Must(t, s.Relay(ctx))
		stream, err := js.Stream(ctx, audit.Stream)
		rt.Must(t, err)
		var chain audit.Chain
		for n := range stream.CachedInfo().State.LastSeq {
			message, err := stream.GetMsg(ctx, n+1)
			rt.Must(t, err)
			entry := &registryv1.AuditRecorded{}
			rt.Must(t, errors.Join(proto.Unmarshal(message.Data, entry), chain.Extend(entry)))
		}
		if chain.Sequence != entries {
			t.Fatalf("the stream has %d entries, want %d", chain.Sequence, entries)
		}
		rt.Must(t, js.DeleteStream(ctx, audit.Stream))
	}
	for team, count := range map[string]int{"red": entries, "blue": 0} {
		listed, err := s.ListAudit(rt.As(t, team), &registryv1.ListAuditRequest{})
		if err != nil || len(listed.GetEntries()) != count {
			t.Errorf("team %s sees %d entries, want %d: %v", team, len(listed.GetEntries()), count, err)
		}
	}
}
