package workbench_test

import (
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/projects"
	rt "github.com/shipyard-dev/shipyard/services/registry/internal/registrytest"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
	"github.com/shipyard-dev/shipyard/services/registry/internal/workbench"
)

// playNext waits for a gate to be asked for, and gives its one test a result.
func playNext(t *testing.T, w *rt.World, result *gatev1.Attempt) {
	for {
		<-w.Store.Enqueued()
		events, err := w.Store.TakeEvents(t.Context())
		rt.Must(t, err)
		if i := slices.IndexFunc(events, func(e store.TakeEventsRow) bool { return e.Kind == "DeployRequested" }); i >= 0 {
			w.Play(events[i].Key, "1", result)
			return
		}
	}
}

func TestADraftIsPublishedOnlyAsShownAndAfterItsTestsPass(t *testing.T) {
	w, root := rt.New(t), rt.As(t, "")
	w.Push("tools/lookup.yaml", "name: lookup")
	s := &workbench.Service{Store: w.Store, Blobs: w.Blobs, Projects: w.Projects, Gates: w.Gates, Bundler: w.Bundler}
	draft := func(team, name string) error {
		_, err := s.DraftTool(rt.As(t, team), &registryv1.DraftToolRequest{Name: name, Yaml: "name: " + name})
		return err
	}
	rt.WantCode(t, draft("red", "refund"), codes.PermissionDenied)
	rt.WantCode(t, draft("", "lookup"), codes.AlreadyExists)
	rt.Must(t, draft("", "refund"))

	_, err := s.PublishTool(root, &registryv1.PublishToolRequest{Name: "refund", Digest: blobs.Digest([]byte("older"))})
	rt.WantCode(t, err, codes.Aborted)
	for _, step := range []struct {
		result *gatev1.Attempt
		kind   string
	}{{rt.Fail, projects.DraftItem}, {&gatev1.Attempt{}, projects.DraftItem}, {rt.Pass, projects.ToolItem}} {
		var publishing errgroup.Group
		publishing.Go(func() error {
			_, err := s.PublishTool(root, &registryv1.PublishToolRequest{Name: "refund"})
			return err
		})
		playNext(t, w, step.result)
		rt.Must(t, publishing.Wait())
		items, err := w.Store.ListPutItems(t.Context(), rt.Project)
		if err != nil || len(items) != 1 || items[0].Kind != step.kind {
			t.Fatalf("after the result %v, the items are %v, %v; want one %s", step.result, items, err, step.kind)
		}
	}
}
