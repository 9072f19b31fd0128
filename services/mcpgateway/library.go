package mcpgateway

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
)

type inProject struct {
	Project string `json:"project,omitempty" jsonschema:"The project. Leave it out if only one fits."`
}

type libraryInput struct {
	inProject
	Search string   `json:"search,omitempty" jsonschema:"List only items with this text in their name or description."`
	Names  []string `json:"names,omitempty" jsonschema:"Return only these items, with their definitions."`
}

func listLibrary(ctx context.Context, c *call, in libraryInput) (object, error) {
	response, err := c.api.GetLibrary(ctx, &registryv1.GetLibraryRequest{Project: in.Project})
	if err != nil {
		return nil, err
	}
	library := response.GetLibrary()
	result := object{
		"project":           library.GetProject(),
		"has_live_database": library.GetHasLiveDatabase(),
		"link":              c.linkIn(library.GetProject(), "library", "tools"),
	}
	var known []string
	for kind, items := range map[string][]*bundlerv1.LibraryItem{
		"tools": library.GetTools(), "policies": library.GetPolicies(), "blocks": library.GetBlocks(),
		"profiles": library.GetProfiles(),
	} {
		listed := []object{}
		for _, item := range items {
			known = append(known, item.GetName())
			entry := object{"name": item.GetName(), "description": item.GetDescription()}
			named := slices.Contains(in.Names, item.GetName())
			if named && item.GetUsedByOthers() > 0 {
				entry["used_by_others"] = item.GetUsedByOthers()
			}
			if named {
				if entry["used_by"], entry["definition"] = item.GetUsedBy(), item.GetDefinition(); kind != "blocks" &&
					json.Valid([]byte(item.GetDefinition())) {
					entry["definition"] = json.RawMessage(item.GetDefinition())
				}
			}
			if named || len(in.Names) == 0 &&
				strings.Contains(strings.ToLower(item.GetName()+"\n"+item.GetDescription()), strings.ToLower(in.Search)) {
				listed = append(listed, entry)
			}
		}
		result[kind] = listed
	}
	slices.Sort(known)
	for _, name := range in.Names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("the library has no %.100q%s", name, suggest.Hint(name, known))
		}
	}
	return result, nil
}

func listTestPacks(ctx context.Context, c *call, in inProject) (object, error) {
	response, err := c.api.GetLibrary(ctx, &registryv1.GetLibraryRequest{Project: in.Project})
	if err != nil {
		return nil, err
	}
	project, packs := response.GetLibrary().GetProject(), []object{}
	for _, pack := range response.GetLibrary().GetPacks() {
		packs = append(packs, plainjson.Of(pack))
	}
	return object{"project": project, "packs": packs, "link": c.linkIn(project, "library", "packs")}, nil
}
