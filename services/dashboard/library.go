package dashboard

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/a-h/templ"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/dashboard/internal/view"
)

// library is that of the project which the address names, or else of the first that has files.
func (v *pageRequest) library() (l view.Library, err error) {
	known, err := v.api.ListProjects(v.ctx, &registryv1.ListProjectsRequest{})
	if l.Projects.All = known.GetProjects(); err != nil {
		return l, err
	}
	candidates := l.Projects.All
	if v.get("project") != "" {
		candidates = []string{v.get("project")}
	}
	for _, l.Projects.Current = range candidates {
		if l.Library, err = v.filesOf(l.Projects.Current); err != nil || l.Library != nil {
			break
		}
	}
	return l, err
}

func withLibrary(section string, show func(*pageRequest, view.Library) error) func(*pageRequest) error {
	return func(v *pageRequest) error {
		library, err := v.library()
		if err != nil {
			return err
		}
		if title := strings.ToUpper(section[:1]) + section[1:]; library.Library == nil {
			return v.show(section, title, view.NoProject(title))
		}
		return show(v, library)
	}
}

func showLibraryKind(v *pageRequest, library view.Library) error {
	if !slices.Contains(view.Kinds, v.get("kind")) {
		return missing(v)
	}
	return v.show("library", "Library", library.Kind(v.get("kind")))
}

func showItem(v *pageRequest, library view.Library) error {
	kind, name := v.get("kind"), v.get("name")
	if pack := view.Find(library.GetPacks(), name); kind == "packs" && pack != nil {
		return v.show("library", name, library.Pack(pack))
	}
	if item := view.Find(library.Items(kind), name); item != nil {
		return v.show("library", name, library.Item(kind, item))
	}
	return notFound("item of the library named", name)
}

func tryTool(v *pageRequest) error {
	result, err := v.api.TryTool(v.ctx, &registryv1.TryToolRequest{
		Project: v.get("project"), Name: v.get("name"),
		Call: &gatev1.ToolTry{ArgumentsJson: v.get("arguments"), CallerJson: v.get("caller")},
	})
	if strings.HasPrefix(status.Convert(err).Message(), "a caller is") {
		return inField("caller", err)
	} else if err != nil {
		return inField("arguments", err)
	}
	return v.part(view.Tried(result))
}

func showKnowledge(v *pageRequest, library view.Library) error {
	search := view.Search{Pipeline: v.get("pipeline"), Query: v.get("q")}
	if search.Query != "" {
		found, err := v.api.SearchDocuments(
			v.ctx,
			&registryv1.SearchDocumentsRequest{Project: library.GetProject(), Pipeline: search.Pipeline, Query: search.Query},
		)
		search.Hits, search.Failure = found.GetHits(), status.Convert(err).Message()
	}
	return v.show("knowledge", "Knowledge", library.Knowledge(search))
}

// readUpload holds the files in memory, since a replica writes nothing to disk.
func (v *pageRequest) readUpload() (*registryv1.AddDocumentsRequest, error) {
	request := &registryv1.AddDocumentsRequest{Project: v.r.URL.Query().Get("project")}
	parts, err := v.r.MultipartReader()
	for err == nil {
		part, nextErr := parts.NextPart()
		if errors.Is(nextErr, io.EOF) {
			return request, nil
		} else if err = nextErr; err != nil {
			break
		}
		var content []byte
		if content, err = io.ReadAll(part); part.FormName() == "pipeline" {
			request.Pipeline = strings.TrimSpace(string(content))
		} else {
			request.Documents = append(
				request.Documents,
				&registryv1.NewDocument{Name: part.FileName(), Source: &registryv1.NewDocument_Content{Content: content}},
			)
		}
	}
	return nil, status.Errorf(
		codes.InvalidArgument,
		"nothing was added: the upload cannot be read, or is over the limit of %d MiB: %v",
		maxBody>>20,
		err,
	)
}

func addDocuments(v *pageRequest) error {
	request, err := v.readUpload()
	if err != nil {
		return err
	}
	stream, err := v.api.AddDocuments(v.ctx, request)
	results, err := apiclient.Collect(stream, err, func(*registryv1.AddDocumentsResponse) {})
	if message := status.Convert(err).
		Message(); status.Code(err) == codes.AlreadyExists ||
		strings.Contains(message, "document's name") {
		return inField("files", err)
	} else if err != nil {
		return inField("pipeline", err)
	}
	return v.withKnowledge(request.GetPipeline(), view.Added(results))
}

func removeDocument(v *pageRequest) error {
	removed, err := v.api.RemoveDocument(
		v.ctx,
		&registryv1.RemoveDocumentRequest{Project: v.get("project"), Document: v.get("document")},
	)
	if err != nil {
		return err
	}
	return v.withKnowledge("", view.Removed(removed.GetDocument()))
}

func (v *pageRequest) withKnowledge(pipeline string, answer templ.Component) error {
	library, err := v.library()
	if err != nil {
		return err
	}
	v.outdated = append(v.outdated, library.KnowledgeState(pipeline))
	return v.part(answer)
}
