package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/pb/knowledgev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/client"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
)

func (a *app) knowledgeCommand() *cobra.Command {
	cmd := a.listing("knowledge", "List, add and search documents", func(ctx context.Context, api apiclient.API) error {
		response, err := api.ListDocuments(ctx, &registryv1.ListDocumentsRequest{Project: a.projectName()})
		if err != nil {
			return err
		}
		return a.print(response, func() { a.out.Documents(response) })
	}, func(*cobra.Command) {})

	query := &registryv1.SearchDocumentsRequest{}
	search := a.remote(
		"search PIPELINE QUERY...",
		"Search a pipeline's documents",
		cobra.MinimumNArgs(2),
		func(ctx context.Context, api apiclient.API, args []string) error {
			query.Project, query.Pipeline, query.Query = a.projectName(), args[0], strings.Join(args[1:], " ")
			response, err := api.SearchDocuments(ctx, query)
			if err != nil {
				return err
			}
			return a.print(response, func() { a.out.Hits(response.GetHits()) })
		},
	)
	search.Flags().Int32Var(&query.TopK, "top-k", 5, "show `N` excerpts")
	search.Flags().
		StringArrayVar(&query.Documents, "document", nil, "search only the documents that `GLOB` matches; may be repeated")
	search.Flags().Float64Var(&query.MinScore, "min-score", 0, "leave out excerpts that score under `S`, from 0 to 1")

	cmd.AddCommand(
		a.remote(
			"add PIPELINE FILE...",
			"Add documents to a pipeline, which is made if it is new",
			cobra.MinimumNArgs(2),
			a.addDocuments,
		),
		search,
		a.remote(
			"remove DOCUMENT",
			"Remove a document that was added",
			cobra.ExactArgs(1),
			func(ctx context.Context, api apiclient.API, args []string) error {
				response, err := api.RemoveDocument(ctx, &registryv1.RemoveDocumentRequest{Project: a.projectName(), Document: args[0]})
				if err != nil {
					return err
				}
				return a.print(response, func() { a.out.Line("Removed %s.", response.GetDocument()) })
			},
		),
		a.remote(
			"status [PIPELINE]",
			"Index what has changed, and say how each document stands",
			cobra.MaximumNArgs(1),
			func(ctx context.Context, api apiclient.API, args []string) error {
				stream, err := api.IndexDocuments(
					ctx,
					&registryv1.IndexDocumentsRequest{Project: a.projectName(), Pipeline: strings.Join(args, "")},
				)
				tally := &documentTally{app: a}
				_, err = apiclient.Collect(
					stream,
					err,
					func(event *registryv1.IndexDocumentsResponse) { tally.add(event.GetPipeline(), event.GetProgress()) },
				)
				return tally.end(err)
			},
		),
		a.remote(
			"suggest",
			"Propose search tools for a server",
			cobra.NoArgs,
			func(ctx context.Context, api apiclient.API, _ []string) error {
				response, err := api.SuggestSearchTools(ctx, &registryv1.SuggestSearchToolsRequest{Project: a.projectName()})
				if err != nil {
					return err
				}
				return a.print(response, func() { a.out.SearchSuggestions(response.GetKnowledge()) })
			},
		),
	)
	return cmd
}

func (a *app) addDocuments(ctx context.Context, api apiclient.API, args []string) error {
	request := &registryv1.AddDocumentsRequest{Project: a.projectName(), Pipeline: args[0]}
	for _, name := range args[1:] {
		if info, err := os.Stat(a.path(name)); err != nil || !info.Mode().IsRegular() {
			return &exit{exitInvalid, fmt.Errorf("%s is not a file, so nothing was added", name)}
		}
		digest, err := client.UploadFile(ctx, api, a.path(name))
		if err != nil {
			return err
		}
		request.Documents = append(
			request.Documents,
			&registryv1.NewDocument{Name: filepath.Base(name), Source: &registryv1.NewDocument_Digest{Digest: digest}},
		)
	}
	stream, err := api.AddDocuments(ctx, request)
	tally := &documentTally{app: a}
	_, err = apiclient.Collect(
		stream,
		err,
		func(event *registryv1.AddDocumentsResponse) { tally.add(args[0], event.GetProgress()) },
	)
	return tally.end(err)
}

// A documentTally shows documents as they are indexed.
type documentTally struct {
	*app
	documents []map[string]any
	failed    int
}

func (t *documentTally) add(pipeline string, progress *knowledgev1.Progress) {
	document := plainjson.Of(progress)
	if document["pipeline"], t.documents = pipeline, append(t.documents, document); progress.GetError() != "" {
		t.failed++
	}
	if !t.json {
		t.out.DocumentProgress(pipeline, progress)
	}
}

func (t *documentTally) end(err error) error {
	if err != nil {
		return err
	}
	if t.json {
		err = report.WriteJSON(os.Stdout, map[string]any{"documents": append([]map[string]any{}, t.documents...), "failed": t.failed})
	} else {
		t.out.Line("%s, of which %d cannot be read.", report.Count(len(t.documents), "document", "documents"), t.failed)
	}
	if err == nil && t.failed > 0 {
		return &exit{exitBlocked, nil}
	}
	return err
}
