package projects

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/project/yamlstream"
	"github.com/shipyard-dev/shipyard/services/registry/internal/edits"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

const agentFile = "agent.yaml"

func editable(name string) bool {
	ending := strings.ToLower(path.Ext(name))
	return name == agentFile || fs.ValidPath(name) && strings.HasPrefix(name, "scenarios/") &&
		!strings.Contains(name, "/.") && (ending == ".yaml" || ending == ".yml")
}

// A workingCopy is an agent's files as the editor shows them.
type workingCopy struct {
	project, name string
	// source is the digest of the project's stored files.
	source string
	// folder has the agent's files among those, and files the same with its edits, those in conflict too.
	folder, files edits.Folder
	edits         []store.AgentEdit
}

// readAgent gives no files for a name that the project does not have.
func (s *Service) readAgent(ctx context.Context, project, name string) (w workingCopy, err error) {
	if err := scope.CheckName(name); err != nil {
		return w, err
	}
	w.name = name
	if w.project, w.source, err = s.storedSource(ctx, project); err != nil {
		return w, err
	}
	if w.folder, err = s.folder(ctx, w.source); err != nil {
		return w, err
	}
	w.folder = slices.DeleteFunc(w.folder, func(f *bundlerv1.SourceFile) bool { return !inFolderOf(name)(f) })
	w.files = slices.Clone(w.folder)
	w.edits, err = s.Store.ListEdits(ctx, w.project, name)
	for _, edit := range w.edits {
		if w.folder.State(edit) != edits.Settled {
			w.files = w.files.Put(edit)
		}
	}
	return w, err
}

// openAgent is readAgent for an agent within the token's scope.
func (s *Service) openAgent(ctx context.Context, project, name string) (workingCopy, error) {
	w, err := s.readAgent(ctx, project, name)
	if err != nil {
		return w, err
	}
	library, err := s.Library(ctx, w.project)
	if err != nil {
		return w, err
	}
	switch token, target := access.From(ctx), TargetIn(library, name); {
	case target != nil && !access.Sees(token, w.project, target.GetTeam()):
		return w, scope.OutOfScope(token)
	case target.GetServer():
		return w, status.Errorf(codes.InvalidArgument, "%s is a server, not an agent", name)
	case target == nil && len(w.edits) > 0: // The folder has dropped it, and its edits are still its team's.
		_, err = scope.FindAgent(ctx, s.Store.Queries, token, w.project, name)
	}
	return w, err
}

func (w workingCopy) path(file string) string { return "agents/" + w.name + "/" + file }

func (w workingCopy) edit(file, content string) store.AgentEdit {
	return store.AgentEdit{
		Project: w.project,
		Agent:   w.name,
		Path:    w.path(file),
		Content: []byte(content),
		Bases:   w.folder.Bases(w.path(file), w.edits),
	}
}

func (w workingCopy) conflicts() (files []string) {
	for _, edit := range w.edits {
		if w.folder.State(edit) == edits.Conflicts {
			files = append(files, strings.TrimPrefix(edit.Path, w.path("")))
		}
	}
	return files
}

// digest covers both sides of a conflict, so that only someone who has seen them can save over it.
func (w workingCopy) digest(file string) string {
	if slices.Contains(w.conflicts(), file) {
		return blobs.Digest([]byte(w.files.Digest(w.path(file)) + w.folder.Digest(w.path(file))))
	}
	return w.files.Digest(w.path(file))
}

func textOf(file *bundlerv1.SourceFile) string {
	return strings.ToValidUTF8(string(yamlstream.Text(file.GetContent())), "\uFFFD")
}

func checkEditable(files ...string) error {
	for _, file := range files {
		if !editable(file) {
			return status.Errorf(
				codes.InvalidArgument,
				"an agent's files are %s and scenarios/NAME.yaml, unlike %.100q",
				agentFile,
				file,
			)
		}
	}
	return nil
}

// GetAgentFile returns one file of an agent, and names the others.
func (s *Service) GetAgentFile(
	ctx context.Context,
	request *registryv1.GetAgentFileRequest,
) (*registryv1.GetAgentFileResponse, error) {
	name := cmp.Or(request.GetPath(), agentFile)
	w, err := s.openAgent(ctx, request.GetProject(), request.GetName())
	if err := cmp.Or(err, checkEditable(name)); err != nil {
		return nil, err
	}
	response := &registryv1.GetAgentFileResponse{
		Project: w.project, Path: name, Content: textOf(w.files.File(w.path(name))), Digest: w.digest(name),
		InFolder: len(w.folder) > 0, Conflicts: w.conflicts(),
		Unpulled: slices.ContainsFunc(w.edits, func(edit store.AgentEdit) bool { return !edit.Pulled && !w.folder.Has(edit) }),
	}
	for _, file := range w.files {
		if name := strings.TrimPrefix(file.GetPath(), w.path("")); editable(name) {
			response.Paths = append(response.Paths, name)
		}
	}
	slices.Sort(response.GetPaths())
	if slices.Contains(response.GetConflicts(), name) {
		lines := func(text string) []byte { return []byte(strings.ReplaceAll(text, "\r\n", "\n")) }
		_, response.ConflictDiff, _ = strings.Cut(
			string(diff.Diff("folder", lines(textOf(w.folder.File(w.path(name)))), "server", lines(response.GetContent()))),
			"\n",
		)
	}
	return response, nil
}

var errEditedMeanwhile = status.Error(
	codes.Aborted,
	"nothing was saved: someone has changed the agent since this file was read; copy your text, and read the file again",
)

// PutAgentFile checks an agent with one file changed or removed, and keeps that. Saving one that is in conflict settles it.
func (s *Service) PutAgentFile(
	ctx context.Context,
	request *registryv1.PutAgentFileRequest,
) (*registryv1.PutAgentFileResponse, error) {
	added := slices.Sorted(maps.Keys(request.GetNewFiles()))
	w, err := s.openAgent(ctx, request.GetProject(), request.GetName())
	if err := cmp.Or(err, checkEditable(request.GetPath()), checkEditable(added...)); err != nil {
		return nil, err
	}
	if request.GetRemove() && request.GetPath() == agentFile {
		return nil, status.Errorf(codes.InvalidArgument, "an agent cannot be without its %s", agentFile)
	}
	edit := w.edit(request.GetPath(), request.GetContent())
	if request.GetRemove() {
		edit.Removed, edit.Content = true, []byte{}
	}
	var changes []store.AgentEdit
	// Saving a folder's file as it is must not keep that folder from deploying, and saving a text twice is no conflict.
	if !w.files.Has(edit) || slices.Contains(w.conflicts(), request.GetPath()) {
		if w.digest(request.GetPath()) != request.GetDigest() && !request.GetValidateOnly() {
			return nil, errEditedMeanwhile
		}
		changes, w.files = append(changes, edit), w.files.Put(edit)
	}
	for _, name := range added {
		if edit := w.edit(name, request.GetNewFiles()[name]); w.files.File(edit.Path) == nil {
			changes, w.files = append(changes, edit), w.files.Put(edit)
		}
	}
	put, err := s.putAgent(ctx, w, request.GetValidateOnly() || len(changes) == 0, func(c *store.Change) error {
		now, err := c.ListEdits(ctx, w.project, w.name)
		if err == nil && !reflect.DeepEqual(now, w.edits) {
			return errEditedMeanwhile
		}
		for _, edit := range changes {
			err = errors.Join(err, putEdit(ctx, c, edit))
		}
		return err
	})
	return &registryv1.PutAgentFileResponse{
		Problems: put.GetProblems(), Scenarios: put.GetScenarios(), Digest: w.files.Digest(edit.Path),
	}, err
}

// DiscardAgentEdits never drops the only copy of an agent, unless the folder has had the agent and dropped it.
func (s *Service) DiscardAgentEdits(
	ctx context.Context,
	request *registryv1.DiscardAgentEditsRequest,
) (*registryv1.DiscardAgentEditsResponse, error) {
	w, err := s.openAgent(ctx, request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	if len(w.folder) == 0 && len(w.conflicts()) == 0 {
		return nil, status.Errorf(codes.FailedPrecondition, "the project's folder has no %s to go back to", w.name)
	}
	folder, err := s.Describe(ctx, w.source)
	if err != nil {
		return nil, err
	}
	token, team := access.From(ctx), TargetIn(folder, w.name).GetTeam()
	return &registryv1.DiscardAgentEditsResponse{}, s.Store.Commit(ctx, func(c *store.Change) error {
		if _, err := scope.LockAgent(ctx, c, token, w.project, w.name); err != nil {
			return err
		}
		chosen := slices.DeleteFunc(slices.Clone(w.edits), func(edit store.AgentEdit) bool {
			return request.GetPath() != "" && len(w.folder) > 0 && edit.Path != w.path(request.GetPath())
		})
		var err error
		for _, edit := range chosen {
			if err = errors.Join(err, c.DropEdit(ctx, w.project, edit.Path, edit.Content)); edit.Path == w.path(agentFile) {
				err = errors.Join(err, c.SetTeamUnlessLive(ctx, w.project, w.name, team))
			}
		}
		if len(chosen) > 0 {
			c.Audit(token.GetName(), "agent.edits_discarded", w.project, team, w.name, nil)
		}
		return errors.Join(err, c.DropAgentIfUnused(ctx, w.project, w.name))
	})
}
