package projects

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/knowledgev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/project/docpath"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/pkg/search"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

const longestDocumentName = 200

func documentsIn(library *bundlerv1.Library) []string {
	paths := slices.Clone(library.GetLooseDocuments())
	for _, pipeline := range library.GetPipelines() {
		paths = append(paths, pipeline.GetDocuments()...)
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// ListDocuments lists a project's pipelines, with their documents.
func (s *Service) ListDocuments(
	ctx context.Context,
	request *registryv1.ListDocumentsRequest,
) (*registryv1.ListDocumentsResponse, error) {
	visible, err := s.GetLibrary(ctx, &registryv1.GetLibraryRequest{Project: request.GetProject()})
	library := visible.GetLibrary()
	return &registryv1.ListDocumentsResponse{Pipelines: library.GetPipelines(), LooseDocuments: library.GetLooseDocuments()}, err
}

// SuggestSearchTools proposes a server's knowledge.
func (s *Service) SuggestSearchTools(
	ctx context.Context,
	request *registryv1.SuggestSearchToolsRequest,
) (*registryv1.SuggestSearchToolsResponse, error) {
	library, err := s.Library(ctx, request.GetProject())
	return &registryv1.SuggestSearchToolsResponse{Knowledge: library.GetSearchSuggestions()}, err
}

// pipelines finds the one of that name, or all for no name.
func (s *Service) pipelines(ctx context.Context, project, name string) (found []*bundlerv1.PipelineAt, err error) {
	files, err := s.Complete(ctx, &gatev1.GateRequest{Project: project})
	if err != nil {
		return nil, err
	}
	library, err := s.Describe(ctx, files.GetSourceDigest())
	var names []string
	for _, pipeline := range library.GetPipelines() {
		if names = append(names, pipeline.GetName()); name == "" || name == pipeline.GetName() {
			found = append(
				found,
				&bundlerv1.PipelineAt{Project: files.GetProject(), SourceDigest: files.GetSourceDigest(), Name: pipeline.GetName()},
			)
		}
	}
	if err == nil && name != "" && len(found) == 0 {
		err = status.Errorf(codes.NotFound, "there is no pipeline %.100q%s", name, suggest.Hint(name, names))
	}
	return found, err
}

func (s *Service) index(ctx context.Context, pipeline *bundlerv1.PipelineAt, tell func(*knowledgev1.Progress) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := s.Pipelines.Index(ctx, &bundlerv1.IndexRequest{Pipeline: pipeline})
	for err == nil {
		var event *bundlerv1.IndexResponse
		if event, err = stream.Recv(); err == nil {
			err = tell(event.GetProgress())
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// IndexDocuments brings the store up to date.
func (s *Service) IndexDocuments(
	request *registryv1.IndexDocumentsRequest,
	stream registryv1.DocumentService_IndexDocumentsServer,
) error {
	pipelines, err := s.pipelines(stream.Context(), request.GetProject(), request.GetPipeline())
	for _, pipeline := range pipelines {
		if err == nil {
			err = s.index(stream.Context(), pipeline, func(progress *knowledgev1.Progress) error {
				return stream.Send(&registryv1.IndexDocumentsResponse{Pipeline: pipeline.GetName(), Progress: progress})
			})
		}
	}
	return err
}

// SearchDocuments searches a pipeline as the project's files have it now.
func (s *Service) SearchDocuments(
	ctx context.Context,
	request *registryv1.SearchDocumentsRequest,
) (*registryv1.SearchDocumentsResponse, error) {
	pipelines, err := s.pipelines(ctx, request.GetProject(), request.GetPipeline())
	switch {
	case err != nil:
		return nil, err
	case len(pipelines) == 0:
		return nil, status.Error(codes.NotFound, "the project has no pipeline; add a document, or a file under knowledge/")
	case len(pipelines) > 1:
		return nil, status.Errorf(
			codes.InvalidArgument,
			"name the pipeline, such as %s or %s",
			pipelines[0].GetName(),
			pipelines[1].GetName(),
		)
	}
	filter, err := s.documentFilter(ctx, pipelines[0], request.GetDocuments())
	if err != nil {
		return nil, err
	}
	found, err := s.Pipelines.Search(ctx, &bundlerv1.SearchRequest{Pipeline: pipelines[0], Search: &knowledgev1.SearchRequest{
		Query: request.GetQuery(), TopK: request.GetTopK(), Documents: filter, MinScore: request.GetMinScore(),
	}})
	return &registryv1.SearchDocumentsResponse{Hits: found.GetHits()}, err
}

// documentFilter turns names, folders and globs into a store's globs. A misspelt one must not look like a search that found nothing.
func (s *Service) documentFilter(ctx context.Context, at *bundlerv1.PipelineAt, names []string) (filter []string, err error) {
	library, err := s.Describe(ctx, at.GetSourceDigest())
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(library.GetPipelines(), func(p *bundlerv1.LibraryPipeline) bool { return p.GetName() == at.GetName() })
	documents := library.GetPipelines()[i].GetDocuments()
	for _, name := range names {
		globs := docpath.Globs(name, documents)
		if !slices.ContainsFunc(documents, search.Query{Documents: globs}.Admits) {
			_, unknown := docpath.Find(name, documents)
			return nil, status.Errorf(codes.InvalidArgument, "pipeline %s: %v", at.GetName(), unknown)
		}
		filter = append(filter, globs...)
	}
	return filter, nil
}

func (s *Service) newDocument(
	ctx context.Context,
	project, pipeline string,
	document *registryv1.NewDocument,
) (item store.PutItem, err error) {
	name := document.GetName()
	if name != path.Base(name) || len(name) > longestDocumentName || strings.HasPrefix(name, ".") ||
		strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }) {
		return item, status.Errorf(
			codes.InvalidArgument,
			"a document's name is a file's, such as fees.pdf, of up to %d bytes, unlike %.100q",
			longestDocumentName,
			name,
		)
	}
	item = store.PutItem{Project: project, Kind: DocumentItem, Name: docpath.Added(pipeline, name), Yaml: document.GetDigest()}
	if item.Yaml == "" {
		item.Yaml, err = s.Blobs.Put(ctx, document.GetContent())
	} else if has, err := s.Blobs.Has(ctx, item.Yaml); err != nil {
		return item, err
	} else if !has {
		return item, status.Errorf(codes.InvalidArgument, "%s has not been uploaded", name)
	}
	if err == nil {
		err = s.RefuseFolders(ctx, item)
	}
	return item, err
}

// AddDocuments indexes first, so that a document which cannot be read replaces nothing.
func (s *Service) AddDocuments(
	request *registryv1.AddDocumentsRequest,
	stream registryv1.DocumentService_AddDocumentsServer,
) error {
	ctx := stream.Context()
	files, err := s.SharedFiles(ctx, request.GetProject())
	if err == nil {
		err = scope.CheckName(request.GetPipeline())
	}
	if err == nil && len(request.GetDocuments()) == 0 {
		err = status.Error(codes.InvalidArgument, "there are no documents to add")
	}
	if err != nil {
		return err
	}
	var items []store.PutItem
	for _, document := range request.GetDocuments() {
		item, err := s.newDocument(ctx, files.GetProject(), request.GetPipeline(), document)
		if _, repeated := FindItem(items, DocumentItem, item.Name); repeated && err == nil {
			err = status.Errorf(codes.InvalidArgument, "two documents are named %s", document.GetName())
		}
		if err != nil {
			return err
		}
		items = append(items, item)
	}
	digest, err := s.WithItems(ctx, files.GetSourceDigest(), items...)
	if err != nil {
		return err
	}
	library, err := s.Describe(ctx, digest)
	if err != nil {
		return err
	}
	for _, item := range items {
		if other := namesake(library, item.Name); other != "" {
			const refusal = "%s differs from %s only in letter case; give it that name to replace it, or another"
			return status.Errorf(codes.AlreadyExists, refusal, path.Base(item.Name), other)
		}
	}
	var readable []store.PutItem
	var results []*knowledgev1.Progress
	at := &bundlerv1.PipelineAt{Project: files.GetProject(), SourceDigest: digest, Name: request.GetPipeline()}
	err = s.index(ctx, at, func(progress *knowledgev1.Progress) error {
		item, ours := FindItem(items, DocumentItem, progress.GetDocument())
		if ours {
			results = append(results, progress)
		}
		if ours && progress.GetState() != knowledgev1.DocumentState_DOCUMENT_STATE_FAILED {
			readable = append(readable, item)
		}
		return nil
	})
	if err == nil && len(readable) > 0 {
		err = s.putDocuments(ctx, files.GetProject(), readable)
	}
	for i := 0; i < len(results) && err == nil; i++ {
		err = stream.Send(&registryv1.AddDocumentsResponse{Progress: results[i]})
	}
	return err
}

func (s *Service) putDocuments(ctx context.Context, project string, items []store.PutItem) error {
	add := func(digest string) (string, error) { return s.WithItems(ctx, digest, items...) }
	return s.changeDocuments(ctx, project, add, func(c *store.Change) (err error) {
		for _, item := range items {
			c.Audit(access.From(ctx).GetName(), "document.added", project, "", item.Name, map[string]any{"digest": item.Yaml})
			err = errors.Join(err, PutItem(ctx, c, item))
		}
		return err
	})
}

// RemoveDocument removes one that was added through the API. The next search no longer finds it.
func (s *Service) RemoveDocument(
	ctx context.Context,
	request *registryv1.RemoveDocumentRequest,
) (*registryv1.RemoveDocumentResponse, error) {
	files, err := s.SharedFiles(ctx, request.GetProject())
	if err != nil {
		return nil, err
	}
	project, digest, err := s.storedSource(ctx, files.GetProject())
	if err != nil {
		return nil, err
	}
	folder, err := s.Describe(ctx, digest)
	items, itemsErr := s.Store.ListPutItems(ctx, project)
	if err := errors.Join(err, itemsErr); err != nil {
		return nil, err
	}
	// A namesake in the folder may hide one that is stored, which can still be removed.
	known := documentsIn(folder)
	for _, item := range items {
		if item.Kind == DocumentItem && !slices.Contains(known, item.Name) {
			known = append(known, item.Name)
		}
	}
	name, err := docpath.Find(request.GetDocument(), known)
	if err != nil {
		return nil, status.Error(codes.NotFound, err.Error())
	}
	if slices.Contains(documentsIn(folder), name) {
		return nil, status.Errorf(codes.InvalidArgument, "%s is kept in the project's folder; remove it there, and push", name)
	}
	remove := func(digest string) (string, error) {
		return s.EditSource(ctx, digest, func(source *bundlerv1.Source) {
			source.Documents = slices.DeleteFunc(source.GetDocuments(), func(d *bundlerv1.Document) bool { return d.GetPath() == name })
		})
	}
	item, _ := FindItem(items, DocumentItem, name)
	return &registryv1.RemoveDocumentResponse{
			Document: name,
		}, s.changeDocuments(
			ctx,
			project,
			remove,
			func(c *store.Change) error {
				c.Audit(access.From(ctx).GetName(), "document.removed", project, "", name, nil)
				return DropItem(ctx, c, item)
			},
		)
}
