package view

import (
	"maps"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
)

// A Library is a project's shared items.
type Library struct {
	*bundlerv1.Library
	Projects Projects
}

type used interface {
	GetUsedBy() []string
	GetUsedByOthers() int32
}

// Kinds lists the kinds of item in the library.
var Kinds = []string{"tools", "policies", "blocks", "packs", "profiles"}

// Items is empty for packs, which have a shape of their own.
func (l Library) Items(kind string) []*bundlerv1.LibraryItem {
	return map[string][]*bundlerv1.LibraryItem{"tools": l.GetTools(), "policies": l.GetPolicies(), "blocks": l.GetBlocks(), "profiles": l.GetProfiles()}[kind]
}

// Find returns the one of that name, or nil.
func Find[T interface{ GetName() string }](items []T, name string) (found T) {
	if i := slices.IndexFunc(items, func(item T) bool { return item.GetName() == name }); i >= 0 {
		return items[i]
	}
	return found
}

func (l Library) tabs() (links []Link) {
	for _, kind := range Kinds {
		links = append(links, Link{label(kind), l.Projects.link(Path("library", kind))})
	}
	return links
}

func (l Library) link(kind, name string) string { return l.Projects.link(Path("library", kind, name)) }

// users leaves out those that the token cannot see.
func (l Library) users(names []string) (links []Link) {
	for _, name := range names {
		if target := Find(l.GetTargets(), name); target != nil {
			links = append(links, Link{name, Path(when(target.GetServer(), "servers", "agents"), l.GetProject(), name)})
		}
	}
	return links
}

func (l Library) policiesOn(tool string) (links []Link) {
	for _, policy := range l.GetPolicies() {
		if tools, _ := exact.Object(policy.GetDefinition())["tools"].([]any); slices.Contains(tools, any(tool)) {
			links = append(links, Link{policy.GetName(), l.link("policies", policy.GetName())})
		}
	}
	return links
}

func isDraft(tool *bundlerv1.LibraryItem) bool {
	return exact.Object(tool.GetDefinition())["draft"] == true
}

// gist is one line about an item.
func gist(kind string, item *bundlerv1.LibraryItem) string {
	switch {
	case item.GetDescription() != "":
		return item.GetDescription()
	case kind == "blocks":
		return item.GetDefinition()
	}
	text, _ := exact.Object(item.GetDefinition())[when(kind == "profiles", "model", "message")].(string)
	return text
}

// blankArguments has a place for each argument that a tool requires, and for each field of the caller that it binds.
func blankArguments(tool *bundlerv1.LibraryItem) (arguments, caller string) {
	definition := exact.Object(tool.GetDefinition())
	input, _ := definition["input"].(map[string]any)
	properties, _ := input["properties"].(map[string]any)
	required, _ := input["required"].([]any)
	bound, _ := definition["bind"].(map[string]any)
	blanks, fields := map[string]any{}, map[string]any{}
	for name := range maps.Keys(properties) {
		property, _ := properties[name].(map[string]any)
		if from, ok := bound[name].(string); ok && len(from) > len("caller.") {
			fields[from[len("caller."):]] = ""
		} else if slices.Contains(required, any(name)) {
			kind, _ := property["type"].(string)
			blanks[name] = map[string]any{"string": "", "number": 0, "integer": 0, "boolean": false, "array": []any{}, "object": map[string]any{}}[kind]
		}
	}
	return exact.String(blanks), exact.String(fields)
}
