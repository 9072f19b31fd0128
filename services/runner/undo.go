package runner

import (
	"context"

	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

// Undo outlives its client, since a commit that is cut off would have to be looked into.
func (r *Runner) Undo(_ context.Context, request *runnerv1.UndoRequest) (*runnerv1.UndoResponse, error) {
	result, err := r.engine.Undo(request)
	return &runnerv1.UndoResponse{Result: result}, err
}
