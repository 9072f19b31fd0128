// Package edits lays the files that were saved through the API over a project's folder. An edit never hides
// a text that it was not made from.
package edits

import (
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/project/yamlstream"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// A State says how an edit stands to the folder's file of the same path.
type State int

// The states.
const (
	// Applies means that the folder has a text that the edit was made from.
	Applies State = iota
	// Settled means that the folder has the edit, or has gone on from it after a pull.
	Settled
	// Conflicts means that both have changed the file.
	Conflicts
)

// A Folder is a project's own files.
type Folder []*bundlerv1.SourceFile

// File is nil if the folder has none at that path.
func (f Folder) File(path string) *bundlerv1.SourceFile {
	if i := slices.IndexFunc(f, func(file *bundlerv1.SourceFile) bool { return file.GetPath() == path }); i >= 0 {
		return f[i]
	}
	return nil
}

// Digest is empty if the folder has no such file.
func (f Folder) Digest(path string) string {
	if file := f.File(path); file != nil {
		return yamlstream.Digest(file.GetContent())
	}
	return ""
}

// HasAgent reports whether the folder has any file of an agent.
func (f Folder) HasAgent(name string) bool {
	return slices.ContainsFunc(
		f,
		func(file *bundlerv1.SourceFile) bool { return strings.HasPrefix(file.GetPath(), "agents/"+name+"/") },
	)
}

// Has reports whether the folder's file is just as the edit would leave it.
func (f Folder) Has(edit store.AgentEdit) bool { return f.Digest(edit.Path) == digestOf(edit) }

func digestOf(edit store.AgentEdit) string {
	if edit.Removed {
		return ""
	}
	return yamlstream.Digest(edit.Content)
}

// State compares an edit with the folder.
func (f Folder) State(edit store.AgentEdit) State {
	switch {
	case f.Has(edit):
		return Settled
	case slices.Contains(edit.Bases, f.Digest(edit.Path)):
		return Applies
	case edit.Pulled:
		return Settled
	}
	return Conflicts
}

// With returns the folder with the edits that apply. Those of an agent that would have no agent.yaml do not.
func (f Folder) With(all []store.AgentEdit) Folder {
	applying := slices.DeleteFunc(slices.Clone(all), func(edit store.AgentEdit) bool { return f.State(edit) != Applies })
	edited := slices.Clone(f)
	for _, edit := range applying {
		makesAgent := func(other store.AgentEdit) bool { return other.Path == "agents/"+edit.Agent+"/agent.yaml" }
		if f.HasAgent(edit.Agent) || slices.ContainsFunc(applying, makesAgent) {
			edited = edited.Put(edit)
		}
	}
	return edited
}

// Put changes one file in place, whatever it had.
func (f Folder) Put(edit store.AgentEdit) Folder {
	file := &bundlerv1.SourceFile{Path: edit.Path, Content: edit.Content}
	switch i := slices.Index(f, f.File(edit.Path)); {
	case i < 0 && !edit.Removed:
		return append(f, file)
	case i >= 0 && edit.Removed:
		return slices.Delete(f, i, i+1)
	case i >= 0:
		f[i] = file
	}
	return f
}

// Bases lists the texts that a new save of a file is made from: the folder's, and those of the earlier
// saves. One that was pulled counts itself, since it is in somebody's folder.
func (f Folder) Bases(path string, earlier []store.AgentEdit) []string {
	bases := []string{f.Digest(path)}
	for _, edit := range earlier {
		if edit.Path == path {
			bases = append(bases, edit.Bases...)
		}
		if edit.Path == path && edit.Pulled {
			bases = append(bases, digestOf(edit))
		}
	}
	slices.Sort(bases)
	return slices.Compact(bases)
}
