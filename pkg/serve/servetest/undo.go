package servetest

import (
	"context"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/serve"
)

func (w *world) undo(engine *serve.Engine, ids ...string) (*registryv1.UndoRunsResponse, error) {
	return engine.Undo(&runnerv1.UndoRequest{CallIds: ids, Commit: true, By: "colleague"})
}

// undoRunsOnce has equal rows and no key, so nothing but the record keeps a second undo from deleting the other.
func undoRunsOnce(w *world) {
	id := w.call("give", "ok").GetCallId()
	w.call("give", "ok")
	var all sync.WaitGroup
	var undone atomic.Int32
	for i := range 6 {
		all.Go(func() {
			response, err := w.undo(w.with(func(w *world) { w.replica = i % 2 }).engine(), id)
			if err != nil || response.GetUndone() == (len(response.GetObstacles()) > 0) {
				w.Errorf("%v %v", response, err)
			} else if response.GetUndone() {
				undone.Add(1)
			}
		})
	}
	all.Wait()
	w.wantRows("1")
	if record := w.record(id + "-undo").GetCall(); undone.Load() != 1 || record.GetState() != serve.Done ||
		len(record.GetRows().GetChanges()) != 1 {
		w.Errorf("%d undos went through, and the record is %v", undone.Load(), record)
	}
}

// dying stands in for a crash just after an undo's intent is stored.
type dying struct {
	serve.Store
	// lostAnswer means that the crash comes before the commit.
	lostAnswer bool
}

func (d dying) SaveUndos(
	ctx context.Context, request *registryv1.SaveUndosRequest, _ ...grpc.CallOption,
) (*registryv1.SaveUndosResponse, error) {
	if request.GetMoves()[0].GetTo().GetCall().GetState() != serve.Executing {
		return nil, errDown
	}
	response, err := d.Store.SaveUndos(ctx, request)
	if d.lostAnswer {
		return nil, errDown
	}
	return response, err
}

func undoIsCutOff(w *world) {
	ids := []string{w.call("give", "ok").GetCallId(), w.call("give", "ok").GetCallId()}
	engine := w.engine()
	engine.Store = dying{w.subjects[0].Store, true}
	if response, err := w.undo(engine, ids...); err == nil {
		w.Fatalf("an undo went ahead without its intent: %v", response)
	}
	w.wantRows("2")

	engine.Store = dying{w.subjects[0].Store, false}
	for _, id := range ids {
		_, err := w.elsewhere().engine().Resume(w.Context(), id+"-undo", serve.Client{})
		w.must(err)
	}
	if response, err := w.undo(engine, ids...); !response.GetUndone() {
		w.Fatalf("an undo that had not committed could not be made again: %v %v", response, err)
	}
	w.wantRows("0")

	w.insertRow()
	if response, err := w.undo(w.elsewhere().engine(), ids...); len(response.GetAlreadyUndone()) != 2 {
		w.Errorf("an undo that had committed was not found: %v %v", response, err)
	}
	w.wantRows("1")
}

// overtaken lets something else happen just before each save of an undo.
type overtaken struct {
	serve.Store
	by func()
}

func (o overtaken) SaveUndos(
	ctx context.Context, request *registryv1.SaveUndosRequest, _ ...grpc.CallOption,
) (*registryv1.SaveUndosResponse, error) {
	o.by()
	return o.Store.SaveUndos(ctx, request)
}

func undoIsLookedIntoTwiceAtOnce(w *world) {
	id, engine := w.call("give", "ok").GetCallId(), w.engine()
	engine.Store = dying{w.subjects[0].Store, true}
	if response, err := w.undo(engine, id); err == nil {
		w.Fatalf("an undo went ahead without its intent: %v", response)
	}
	engine.Store = overtaken{w.subjects[0].Store, sync.OnceFunc(func() {
		_, err := w.elsewhere().engine().Resume(w.Context(), id+"-undo", serve.Client{})
		w.must(err)
	})}
	if response, err := w.undo(engine, id); !response.GetUndone() {
		w.Fatalf("an undo that had not committed could not be made again: %v %v", response, err)
	}
	w.wantRows("0")
}

func (w *world) insertRow() {
	conn, done, err := w.version.Pool.Take(w.Context())
	w.must(err)
	defer done()
	_, err = conn.Run(w.Context(), pgtext.SQL("insert into credits values ($1)", w.Name()))
	w.must(err)
}
