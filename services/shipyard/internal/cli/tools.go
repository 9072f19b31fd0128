package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/pkg/tool/upstream"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/toolimport"
)

// An importedTool says what became of one tool.
type importedTool struct {
	Name string `json:"name"`
	File string `json:"file,omitempty"`
	// Outcome is written, replaced, unchanged, kept or skipped.
	Outcome string `json:"outcome"`
	Note    string `json:"note,omitempty"`
}

func (a *app) toolsCommand() *cobra.Command {
	var options toolimport.Options
	var force bool
	cmd := &cobra.Command{
		Use:   "import FILE|UPSTREAM [NAME...]",
		Short: "Write tool files from an OpenAPI document or an upstream's list; a NAME may have *",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := a.collect(cmd.Context(), a.dir)
			if err != nil {
				return err
			}
			tools, err := a.importable(cmd.Context(), project, args[0], options)
			if err == nil {
				tools, err = chooseTools(tools, args[1:], options.Prefix)
			}
			if err != nil {
				return err
			}
			return a.importTools(project, tools, force)
		},
	}
	cmd.Flags().StringVar(&options.App, "app", "", "in a gate, send the requests to app `NAME`")
	cmd.Flags().StringVar(&options.URL, "url", "", "begin each request with `URL`, which may be a ${VAR}")
	cmd.Flags().StringVar(&options.Prefix, "prefix", "", "begin each tool's name with `TEXT`, such as shop.")
	cmd.Flags().BoolVar(&force, "force", false, "replace the files of an earlier import")
	tools := group("tools", "Write tool files from what you already have")
	tools.AddCommand(cmd)
	return tools
}

func (a *app) importable(
	ctx context.Context,
	project *source.Project,
	from string,
	options toolimport.Options,
) ([]*toolimport.Tool, error) {
	upstreams := project.Upstreams()
	if i := slices.IndexFunc(upstreams, func(u bundle.Upstream) bool { return u.Name == from }); i >= 0 {
		if options.App != "" || options.URL != "" {
			return nil, errors.New("an upstream has its app and its url in shipyard.yaml, so leave out --app and --url")
		}
		if err := a.acceptFirst(ctx, project, upstreams[i], true); err != nil {
			return nil, &exit{exitInconclusive, err}
		}
		definitions, err := upstream.ParseAccepted(project.File(upstream.File(from)))
		if err != nil {
			return nil, fmt.Errorf("%s is not valid JSON; shipyard accept writes it anew: %w", upstream.File(from), err)
		}
		return toolimport.FromUpstream(from, definitions, options.Prefix, upstreams[i].App != ""), nil
	}
	if _, err := os.Stat(from); err != nil {
		return nil, fmt.Errorf("%s is neither a file nor an upstream in shipyard.yaml", from)
	}
	if options.App != "" {
		if err := project.CheckHTTPApp(options.App); err != nil {
			return nil, err
		}
	}
	stem := strings.TrimSuffix(filepath.Base(from), filepath.Ext(from))
	options.API = cmp.Or(options.App, strings.Trim(options.Prefix, "._-"), stem)
	return toolimport.FromOpenAPI(from, options)
}

// chooseTools refuses a pattern that matches nothing, since it may be misspelt.
func chooseTools(tools []*toolimport.Tool, patterns []string, prefix string) ([]*toolimport.Tool, error) {
	if len(tools) == 0 {
		return nil, errors.New("it has no operations or tools")
	}
	chosen := map[*toolimport.Tool]bool{}
	for _, pattern := range patterns {
		var others []string
		for _, tool := range tools {
			name := strings.TrimPrefix(tool.Name, prefix)
			if matches, _ := path.Match(strings.TrimPrefix(pattern, prefix), name); matches {
				chosen[tool] = true
			} else {
				others = append(others, name)
			}
		}
		if len(others) == len(tools) {
			return nil, fmt.Errorf("no tool is named %q%s", pattern, suggest.Hint(pattern, others))
		}
	}
	return slices.DeleteFunc(tools, func(tool *toolimport.Tool) bool { return len(patterns) > 0 && !chosen[tool] }), nil
}

func (a *app) importTools(project *source.Project, tools []*toolimport.Tool, force bool) error {
	defined, usable, drafts := project.ToolFiles(), false, false
	results := make([]importedTool, len(tools))
	for i, tool := range tools {
		var err error
		if results[i], err = a.importTool(tool, defined, force); err != nil {
			return err
		}
		usable, drafts = usable || tool.Skipped == nil, drafts || tool.Draft && tool.Skipped == nil
		if result := results[i]; !a.json {
			a.out.Line("%-9s %s", result.Outcome, strings.TrimSuffix(cmp.Or(result.File, result.Name)+": "+result.Note, ": "))
		}
	}
	if a.json {
		if err := report.WriteJSON(os.Stdout, map[string]any{"tools": results}); err != nil {
			return err
		}
	} else if drafts {
		a.out.Line("With no app to run in, these are drafts. Write each one's twin, then remove draft.")
	}
	if !usable {
		return &exit{code: exitBlocked}
	}
	return nil
}

func (a *app) importTool(tool *toolimport.Tool, defined source.ToolFiles, force bool) (importedTool, error) {
	if tool.Skipped != nil {
		return importedTool{Name: tool.Name, Outcome: "skipped", Note: tool.Skipped.Error()}, nil
	}
	result := importedTool{Name: tool.Name, File: "tools/" + tool.Name + ".yaml", Outcome: "written"}
	content, err := tool.YAML()
	if err != nil {
		return result, err
	}
	if len(tool.LeftOut) > 0 {
		result.Note = "it cannot send " + strings.Join(tool.LeftOut, ", ")
	}
	before, err := os.ReadFile(a.path(result.File))
	exists := !errors.Is(err, os.ErrNotExist)
	switch file := defined.Of(tool.Name); {
	case file != "" && file != result.File:
		result.File, result.Outcome, result.Note = file, "kept", "it already defines "+tool.Name
	case exists && bytes.Equal(before, content):
		result.Outcome = "unchanged"
	case exists && !slices.Equal(defined[result.File], []string{tool.Name}):
		result.Outcome, result.Note = "kept", "it holds something else; use --prefix"
	case exists && !force:
		result.Outcome, result.Note = "kept", "it differs; --force replaces it"
	default:
		if exists {
			result.Outcome = "replaced"
		}
		return result, writeFile(a.path(result.File), content)
	}
	return result, nil
}
