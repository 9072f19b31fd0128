package comparison

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// CheckChoice refuses too few candidates, too many, or one that is named twice.
func CheckChoice(names []string) error {
	if len(names) < 2 || len(names) > MostCandidates {
		return status.Errorf(codes.InvalidArgument,
			"a comparison takes from 2 to %d candidates, not %d", MostCandidates, len(names))
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return status.Errorf(codes.InvalidArgument, "%.100s is named twice", name)
		}
	}
	return nil
}

// Load reads a server's gates of one agent, each with the failures that stand against its bundle now.
func Load(ctx context.Context, api apiclient.API, gateIDs []string) (entries []Entry, _ error) {
	var first *registryv1.Gate
	for _, id := range gateIDs {
		board, err := api.GetBoard(ctx, &registryv1.GetBoardRequest{GateId: id, PageSize: 1})
		if err != nil {
			return nil, err
		}
		gate := board.GetGate()
		if first == nil {
			first = gate
		}
		entry := Entry{Label: labelOf(gate), Version: gate.GetVersion(), GateID: id}
		switch {
		case gate.GetProject() != first.GetProject() || gate.GetName() != first.GetName():
			return nil, status.Error(codes.InvalidArgument, "only gates of one agent or server can be compared")
		case !gate.GetFinished() || gate.GetVerdict() == gatev1.Verdict_VERDICT_UNSPECIFIED || gate.GetCheck():
			return nil, status.Errorf(codes.FailedPrecondition, "%s has no verdict to compare", entry.Label)
		}
		if entry.Report, _, err = apiclient.Watch(ctx, api, id, func(*registryv1.Progress) {}); err != nil {
			return nil, err
		}
		entry.Report.Name, entry.Report.EarlierFailures = gate.GetName(), nil
		if gate.GetVerdict() == gatev1.Verdict_VERDICT_PASSED {
			standing, err := apiclient.Pages(ctx, api.ListFailures, &registryv1.ListFailuresRequest{GateId: id}, 0)
			if err != nil {
				return nil, err
			}
			entry.Report.EarlierFailures = standing.GetFailures()
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func labelOf(gate *registryv1.Gate) string {
	if gate.GetVersion() > 0 {
		return fmt.Sprint("v", gate.GetVersion())
	}
	return strings.TrimSpace(strings.Join(gate.GetModels(), ", ") + " gate " + gate.GetId())
}
