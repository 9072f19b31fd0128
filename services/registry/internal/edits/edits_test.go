package edits

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

func TestAnEditHidesOnlyTheTextThatItWasMadeFrom(t *testing.T) {
	paths := rapid.SampledFrom([]string{"agents/a/agent.yaml", "agents/a/scenarios/x.yaml", "agents/a/scenarios/y.yaml"})
	rapid.Check(t, func(r *rapid.T) {
		folder := Folder{}.Put(store.AgentEdit{Path: "agents/a/agent.yaml", Content: []byte("first")})
		saved, pushedSince := map[string]store.AgentEdit{}, map[string]bool{}
		for step := range rapid.IntRange(1, 12).Draw(r, "steps") {
			change := store.AgentEdit{Agent: "a", Path: paths.Draw(r, "path"), Content: []byte{'a' + byte(step)}}
			pushed := rapid.Bool().Draw(r, "pushed")
			if pushedSince[change.Path] = pushed; pushed {
				folder = folder.Put(change)
			} else {
				change.Bases = folder.Bases(change.Path, []store.AgentEdit{saved[change.Path]})
				saved[change.Path] = change
			}
			var all []store.AgentEdit
			for _, edit := range saved {
				all = append(all, edit)
			}
			seen := folder.With(all)
			for path, pushed := range pushedSince {
				edit, edited := saved[path]
				if pushed && seen.Digest(path) != folder.Digest(path) || !pushed && !seen.Has(edit) {
					r.Fatalf("%s reads %q, which is not its latest text", path, seen.File(path).GetContent())
				}
				if edited && pushed != (folder.State(edit) == Conflicts) {
					r.Fatalf("%s has the state %d; pushed since its edit: %t", path, folder.State(edit), pushed)
				}
			}
		}
	})
}

func TestSavingWithOtherLineEndsIsNoConflict(t *testing.T) {
	const path = "agents/a/agent.yaml"
	before := Folder{{Path: path, Content: []byte("name: a\n")}}
	edit := store.AgentEdit{Agent: "a", Path: path, Content: []byte("name: b\n"), Bases: before.Bases(path, nil)}
	if state := (Folder{{Path: path, Content: []byte("\uFEFFname: a\r\n")}}).State(edit); state != Applies {
		t.Errorf("the state is %d", state)
	}
}
