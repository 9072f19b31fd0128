package runs

import (
	"context"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// listedRows is how many of a call's rows a list of calls has.
const listedRows = 10

// seal encrypts a record twice over: whole, which is dropped when it is idle, and its masked rows, which
// last as long as the run.
func (s *Service) seal(id string, stored *registryv1.StoredCall) (whole, rows []byte, err error) {
	call := stored.GetCall()
	masked := &registryv1.Call{Rows: call.GetRows(), Preview: call.GetPreview()}
	call.Rows, call.Preview = nil, nil
	whole, err = s.Sealer.Seal(id, stored)
	if call.Rows, call.Preview = masked.GetRows(), masked.GetPreview(); err == nil && (call.Rows != nil || call.Preview != nil) {
		rows, err = s.Sealer.Seal(id+" rows", masked)
	}
	return whole, rows, err
}

// withRows is toCall with the masked rows.
func (s *Service) withRows(row store.Call) *registryv1.Call {
	call, masked := toCall(row), &registryv1.Call{}
	if err := s.Sealer.Open(row.ID+" rows", row.Rows, masked); err != nil {
		masked.Rows = &gatev1.Written{Missing: "they cannot be read: " + err.Error()}
	}
	if call.Preview = masked.GetPreview(); call.GetState() != serve.Failed {
		call.Rows = masked.GetRows()
	}
	return call
}

// listed keeps only a call's first rows.
func listed(call *registryv1.Call) *registryv1.Call {
	for _, rows := range []*gatev1.Written{call.GetRows(), call.GetPreview().GetRows()} {
		if more := len(rows.GetChanges()) - listedRows; more > 0 {
			rows.Changes, rows.MoreChanges = rows.GetChanges()[:listedRows], rows.GetMoreChanges()+int32(more)
		}
	}
	return call
}

// dropPreview frees a call from its preview, for someone who approves it without seeing that.
func (s *Service) dropPreview(call *store.Call) (err error) {
	stored := &registryv1.StoredCall{}
	err = s.Sealer.Open(call.ID, call.Sealed, stored)
	if err == nil && stored.GetPreview() != nil {
		stored.Preview = nil
		call.Sealed, call.Rows, err = s.seal(call.ID, stored)
	}
	return err
}

// flag marks the run of a call that has written to a table which its tool never did in the gate.
func flag(ctx context.Context, c *store.Change, call store.Call, rows *gatev1.Written) error {
	tables := serve.Untested(rows)
	if len(tables) == 0 {
		return nil
	}
	c.Audit(store.System, "run.flagged", call.Project, call.Team, call.Agent, map[string]any{
		"run": call.RunID, "call": call.ID, "tool": call.Tool, "tables": tables,
	})
	return c.FlagRun(ctx, call.RunID)
}
