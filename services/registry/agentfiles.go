package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/access"
	"github.com/shipyard-dev/shipyard/pkg/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/yamlstream"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

const agentFile = "agent.yaml"

func editable(name string) bool {
	ending := strings.ToLower(path.Ext(name))
	return name == agentFile || fs.ValidPath(name) && strings.HasPrefix(name, "scenarios/") && !strings.Contains(name, "/.") && (ending == ".yaml" || ending == ".yml")
}

// A workingCopy is an agent's files as they stand: those that were put, or else the folder's.
type workingCopy struct {
	project, name string
	// folder is the digest of the project's stored files.
	folder   string
	inFolder bool
	put      store.PutAgent
	files    []*bundlerv1.SourceFile
}

// openAgent gives no files for a name that the project does not have.
func (r *Registry) openAgent(ctx context.Context, project, name string) (w workingCopy, err error) {
	if err := checkName(name); err != nil {
		return w, err
	}
	w.name = name
	if w.project, w.folder, err = r.storedSource(ctx, project); err != nil {
		return w, err
	}
	library, err := r.library(ctx, w.project)
	if err != nil {
		return w, err
	}
	switch token, target := access.From(ctx), targetIn(library, name); {
	case target != nil && !access.Sees(token, w.project, target.GetTeam()):
		return w, outOfScope(token)
	case target.GetServer():
		return w, status.Errorf(codes.InvalidArgument, "%s is a server, not an agent", name)
	}
	source := &bundlerv1.Source{}
	if err := r.Blobs.GetMessage(ctx, w.folder, source); err != nil {
		return w, err
	}
	w.files = slices.DeleteFunc(source.GetFiles(), func(f *bundlerv1.SourceFile) bool { return !inFolderOf(name)(f) })
	w.inFolder = len(w.files) > 0
	if w.put, err = r.store.GetPutAgent(ctx, w.project, name); err == nil {
		w.files = filesOf(w.put)
	} else if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return w, err
}

// file adds one that the agent lacks, with no digest.
func (w *workingCopy) file(name string) (file *bundlerv1.SourceFile, digest string, err error) {
	if !editable(name) {
		return nil, "", status.Errorf(codes.InvalidArgument, "an agent's files are %s and scenarios/NAME.yaml, unlike %.100q", agentFile, name)
	}
	file = &bundlerv1.SourceFile{Path: "agents/" + w.name + "/" + name}
	if i := slices.IndexFunc(w.files, func(f *bundlerv1.SourceFile) bool { return f.GetPath() == file.GetPath() }); i >= 0 {
		return w.files[i], blobs.Digest(w.files[i].GetContent()), nil
	}
	w.files = append(w.files, file)
	return file, "", nil
}

// GetAgentFile returns one file of an agent, and names the others.
func (r *Registry) GetAgentFile(ctx context.Context, request *registryv1.GetAgentFileRequest) (*registryv1.GetAgentFileResponse, error) {
	w, err := r.openAgent(ctx, request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	response := &registryv1.GetAgentFileResponse{Project: w.project, Path: cmp.Or(request.GetPath(), agentFile), Unpulled: w.put.Name != "" && !w.put.Pulled, InFolder: w.inFolder}
	for _, file := range w.files {
		if name := strings.TrimPrefix(file.GetPath(), "agents/"+w.name+"/"); editable(name) {
			response.Paths = append(response.Paths, name)
		}
	}
	slices.Sort(response.GetPaths())
	file, digest, err := w.file(response.GetPath())
	response.Content, response.Digest = strings.ToValidUTF8(string(yamlstream.Text(file.GetContent())), "\uFFFD"), digest
	return response, err
}

var errEditedMeanwhile = status.Error(codes.Aborted, "nothing was saved: someone has changed the agent since this file was read; copy your text, and read the file again")

// PutAgentFile checks an agent with one file changed, and keeps all of its files.
func (r *Registry) PutAgentFile(ctx context.Context, request *registryv1.PutAgentFileRequest) (*registryv1.PutAgentFileResponse, error) {
	w, err := r.openAgent(ctx, request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	file, digest, err := w.file(request.GetPath())
	if err != nil {
		return nil, err
	}
	// Saving a folder's file as it is must not keep that folder from deploying, and saving a text twice is no conflict.
	unchanged := digest != "" && strings.ReplaceAll(string(yamlstream.Text(file.GetContent())), "\r\n", "\n") == strings.ReplaceAll(request.GetContent(), "\r\n", "\n")
	if digest != request.GetDigest() && !request.GetValidateOnly() && !unchanged {
		return nil, errEditedMeanwhile
	}
	file.Content = []byte(request.GetContent())
	for _, name := range slices.Sorted(maps.Keys(request.GetNewFiles())) {
		added, existing, err := w.file(name)
		if err != nil {
			return nil, err
		}
		if existing == "" {
			added.Content, unchanged = []byte(request.GetNewFiles()[name]), false
		}
	}
	agent := store.PutAgent{Project: w.project, Name: w.name}
	if agent.Files, err = proto.Marshal(&bundlerv1.Source{Files: w.files}); err != nil {
		return nil, err
	}
	put, err := r.putAgent(ctx, w.folder, agent, request.GetValidateOnly() || unchanged, func(c *change) error {
		now, err := c.GetPutAgent(ctx, w.project, w.name)
		if errors.Is(err, pgx.ErrNoRows) {
			err = nil
		}
		if err == nil && (now.AgentYaml != w.put.AgentYaml || now.ScenariosYaml != w.put.ScenariosYaml || !bytes.Equal(now.Files, w.put.Files)) {
			return errEditedMeanwhile
		}
		return err
	})
	return &registryv1.PutAgentFileResponse{Problems: put.GetProblems(), Scenarios: put.GetScenarios()}, err
}

// DiscardAgentEdits never drops the only copy of an agent.
func (r *Registry) DiscardAgentEdits(ctx context.Context, request *registryv1.DiscardAgentEditsRequest) (*registryv1.DiscardAgentEditsResponse, error) {
	w, err := r.openAgent(ctx, request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	if !w.inFolder {
		return nil, status.Errorf(codes.FailedPrecondition, "the project's folder has no %s to go back to", w.name)
	}
	folder, err := r.describe(ctx, w.folder)
	if err != nil {
		return nil, err
	}
	token, team := access.From(ctx), targetIn(folder, w.name).GetTeam()
	return &registryv1.DiscardAgentEditsResponse{}, r.commit(ctx, func(c *change) error {
		if _, err := lockAgent(ctx, c, token, w.project, w.name); err != nil {
			return err
		}
		dropped, err := c.DropPutAgent(ctx, w.project, w.name)
		if dropped > 0 {
			c.audit(token.GetName(), "agent.edits_discarded", w.project, team, w.name, nil)
		}
		return errors.Join(err, c.SetTeamUnlessLive(ctx, w.project, w.name, team), c.DropAgentIfUnused(ctx, w.project, w.name))
	})
}

// handOverEdits forgets those that were pulled and have come back in a push, so that they do not hide later changes.
func (r *Registry) handOverEdits(ctx context.Context, c *change, push *registryv1.PushProjectRequest) error {
	agents, err := c.ListPutAgents(ctx, push.GetProject())
	if agents = slices.DeleteFunc(agents, func(a store.PutAgent) bool { return !a.Pulled || a.Files == nil }); err != nil || len(agents) == 0 {
		return err
	}
	folder, err := r.describe(ctx, push.GetSourceDigest())
	for _, agent := range agents {
		if targetIn(folder, agent.Name) != nil {
			err = errors.Join(err, c.DropPulledAgent(ctx, agent.Project, agent.Name))
		}
	}
	return err
}
