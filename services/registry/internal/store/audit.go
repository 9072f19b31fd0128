package store

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/api/audit"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// System is the actor of what no token asked for.
const System = "shipyard"

// Audit adds an entry to the change. Its detail must hold nothing of a caller's.
func (c *Change) Audit(actor, action, project, team, subject string, detail map[string]any) {
	if detail == nil {
		detail = map[string]any{}
	}
	c.entries = append(
		c.entries,
		&registryv1.AuditRecorded{
			Actor:      actor,
			Action:     action,
			Project:    project,
			Team:       team,
			Subject:    subject,
			DetailJson: exact.String(detail),
		},
	)
}

func (c *Change) storeEntries(ctx context.Context) error {
	if len(c.entries) == 0 {
		return nil
	}
	head, err := c.LockAuditHead(ctx)
	for _, e := range c.entries {
		if err != nil {
			break
		}
		now := time.Now().Truncate(time.Microsecond)
		e.Sequence, e.PreviousHash, e.Time = head.Sequence+1, head.Hash, timestamppb.New(now)
		head.Sequence, head.Hash = e.GetSequence(), audit.Hash(e)
		err = c.AddAuditEntry(ctx, AddAuditEntryParams{
			Sequence: head.Sequence, At: now, Actor: e.GetActor(), Action: e.GetAction(), Project: e.GetProject(),
			Team:    e.GetTeam(),
			Subject: e.GetSubject(), Detail: e.GetDetailJson(), PreviousHash: e.GetPreviousHash(), Hash: head.Hash,
		})
	}
	return err
}
