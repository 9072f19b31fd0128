package projects

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"go.yaml.in/yaml/v4"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/project/yamlstream"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// The kinds of item that can be put, as they are stored. A draft is stored without its draft key.
// A document is stored as its path and its digest.
const (
	DocumentItem = "document"
	ServerItem   = "server"
	ToolItem     = "tool"
	DraftItem    = "draft"
)

// fileOf uses a name that a folder's own file, which may hold many items, is not going to have.
func fileOf(item store.PutItem) *bundlerv1.SourceFile {
	file := &bundlerv1.SourceFile{Path: "tools/" + item.Name + ".api.yaml", Content: []byte(item.Yaml)}
	switch item.Kind {
	case ServerItem:
		file.Path = "servers/" + item.Name + ".api.yaml"
	case DraftItem:
		file.Content = append(file.Content, "draft: true\n"...)
	}
	return file
}

// NewItem checks that a text is one item with that name, so that nothing else comes in with it.
func NewItem(project, kind, name, text string) (store.PutItem, error) {
	item := store.PutItem{Project: project, Kind: kind, Name: name}
	if err := scope.CheckName(name); err != nil {
		return item, err
	}
	var documents []*yaml.Node
	for document, err := range yamlstream.Documents(yamlstream.Text([]byte(text))) {
		if err != nil {
			return item, status.Errorf(codes.InvalidArgument, "the YAML cannot be read: %v", err)
		}
		documents = append(documents, document)
	}
	named := false
	if len(documents) == 1 && documents[0].Kind == yaml.MappingNode {
		root := &yaml.Node{Kind: yaml.MappingNode}
		for pair := range slices.Chunk(documents[0].Content, 2) {
			if named = named || pair[0].Value == "name" && pair[1].Value == name; pair[0].Value != "draft" || kind != DraftItem {
				root.Content = append(root.Content, pair...)
			}
		}
		dumped, err := yaml.Dump(root, yaml.WithIndent(2), yaml.WithLineWidth(-1))
		if item.Yaml = string(dumped); err != nil {
			return item, status.Errorf(codes.InvalidArgument, "the YAML cannot be stored: %v", err)
		}
	}
	if !named {
		return item, status.Errorf(codes.InvalidArgument, "the YAML must hold one item, with name: %s", name)
	}
	return item, nil
}

// ToolIn is nil if the library has no such tool.
func ToolIn(library *bundlerv1.Library, name string) *bundlerv1.LibraryItem {
	for _, tool := range library.GetTools() {
		if tool.GetName() == name {
			return tool
		}
	}
	return nil
}

func defines(library *bundlerv1.Library, item store.PutItem) bool {
	switch item.Kind {
	case ServerItem:
		return TargetIn(library, item.Name) != nil
	case DocumentItem:
		return slices.Contains(documentsIn(library), item.Name) || namesake(library, item.Name) != ""
	}
	return ToolIn(library, item.Name) != nil
}

// FindItem looks an item up by its kind and name.
func FindItem(items []store.PutItem, kind, name string) (store.PutItem, bool) {
	if i := slices.IndexFunc(items, func(item store.PutItem) bool { return item.Kind == kind && item.Name == name }); i >= 0 {
		return items[i], true
	}
	return store.PutItem{}, false
}

// inForce leaves out the draft of a tool that is published.
func inForce(items []store.PutItem) []store.PutItem {
	return slices.DeleteFunc(slices.Clone(items), func(item store.PutItem) bool {
		_, published := FindItem(items, ToolItem, item.Name)
		return item.Kind == DraftItem && published
	})
}

// WithItems adds items to a project's files, each in place of its own earlier file.
func (s *Service) WithItems(ctx context.Context, digest string, items ...store.PutItem) (string, error) {
	if len(items) == 0 {
		return digest, nil
	}
	return s.editOnce(ctx, digest, []any{items}, func(source *bundlerv1.Source) {
		for _, item := range items {
			if item.Kind == DocumentItem {
				others := slices.DeleteFunc(source.GetDocuments(), func(d *bundlerv1.Document) bool { return d.GetPath() == item.Name })
				source.Documents = append(others, &bundlerv1.Document{Path: item.Name, Digest: item.Yaml})
				continue
			}
			file := fileOf(item)
			source.Files = append(
				slices.DeleteFunc(source.GetFiles(), func(f *bundlerv1.SourceFile) bool { return f.GetPath() == file.GetPath() }),
				file,
			)
		}
	})
}

// storedItems lists what was put, but for the names that the folder has itself.
func (s *Service) storedItems(ctx context.Context, project, digest string) ([]store.PutItem, error) {
	items, err := s.Store.ListPutItems(ctx, project)
	if err != nil || len(items) == 0 {
		return nil, err
	}
	folder, err := s.Describe(ctx, digest)
	return slices.DeleteFunc(inForce(items), func(item store.PutItem) bool { return defines(folder, item) }), err
}

// overlayItems adds those to the folder's files.
func (s *Service) overlayItems(ctx context.Context, project, digest string) (string, error) {
	items, err := s.storedItems(ctx, project, digest)
	if err != nil {
		return "", err
	}
	return s.WithItems(ctx, digest, items...)
}

// RefuseFolders keeps the API from replacing what the project's folder has.
func (s *Service) RefuseFolders(ctx context.Context, item store.PutItem) error {
	_, digest, err := s.storedSource(ctx, item.Project)
	if err != nil {
		return err
	}
	folder, err := s.Describe(ctx, digest)
	if err == nil && defines(folder, item) {
		kept := item.Name
		if item.Kind == DocumentItem {
			kept = cmp.Or(namesake(folder, item.Name), kept)
		}
		err = status.Errorf(
			codes.AlreadyExists,
			"%s is kept in the project's folder; change it there, or choose another name",
			kept,
		)
	}
	return err
}

// PutItem stores an item in place of one with the same kind and name.
func PutItem(ctx context.Context, c *store.Change, item store.PutItem) error {
	return c.PutItem(
		ctx,
		store.PutItemParams{Project: item.Project, Kind: item.Kind, Name: item.Name, Team: item.Team, Yaml: item.Yaml},
	)
}

// DropItem leaves one that has been changed since it was read.
func DropItem(ctx context.Context, c *store.Change, item store.PutItem) error {
	return c.DropItem(ctx, store.DropItemParams{Project: item.Project, Kind: item.Kind, Name: item.Name, Yaml: item.Yaml})
}

// handOverItems forgets those that were pulled and have come back in the project's files.
func (s *Service) handOverItems(ctx context.Context, c *store.Change, project string) error {
	items, err := c.ListPutItems(ctx, project)
	if items = slices.DeleteFunc(items, func(item store.PutItem) bool { return !item.Pulled }); err != nil ||
		len(items) == 0 {
		return err
	}
	digest, err := c.GetProjectSource(ctx, project)
	if err != nil {
		return err
	}
	folder, err := s.Describe(ctx, digest)
	for _, item := range items {
		if defines(folder, item) {
			err = errors.Join(err, DropItem(ctx, c, item))
		}
	}
	return err
}

// pullItems returns the items' files, and marks those that are written as pulled.
func (s *Service) pullItems(
	ctx context.Context,
	project string,
	written []*bundlerv1.SourceFile,
) (files []*bundlerv1.SourceFile, err error) {
	items, err := s.Store.ListPutItems(ctx, project)
	for _, item := range inForce(items) {
		file := fileOf(item)
		if item.Kind == ServerItem && !access.Sees(access.From(ctx), project, item.Team) {
			continue
		}
		if item.Kind == DocumentItem {
			content, getErr := s.Blobs.Get(ctx, item.Yaml)
			file, err = &bundlerv1.SourceFile{Path: item.Name, Content: content}, errors.Join(err, getErr)
		}
		files = append(files, file)
		if slices.ContainsFunc(written, func(f *bundlerv1.SourceFile) bool { return proto.Equal(f, file) }) {
			err = errors.Join(
				err,
				s.Store.MarkItemPulled(
					ctx,
					store.MarkItemPulledParams{Project: project, Kind: item.Kind, Name: item.Name, Yaml: item.Yaml},
				),
			)
		}
	}
	return files, err
}
