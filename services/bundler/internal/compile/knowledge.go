package compile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/knowledgev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/docpath"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
	"github.com/shipyard-dev/shipyard/pkg/search"
)

const leastChunkTokens, mostChunkTokens = 32, 8000

// A Freezer ingests a pipeline's documents, and returns the index of some of them. It fills in the embedding's digest.
type Freezer func(ctx context.Context, pipeline *knowledgev1.Pipeline, documents []*bundlerv1.Document, subset []string) (*knowledgev1.IngestResult, error)

// pipeline checks a pipeline's settings, and puts them in a search.
func (c *compiler) pipeline(collection *project.Collection, s *bundle.Search) *knowledgev1.Pipeline {
	collection.Check(c.Problems)
	if tokens := collection.ChunkTokens; tokens != nil {
		if s.ChunkTokens = int(*tokens); *tokens < leastChunkTokens || *tokens > mostChunkTokens {
			c.Add(
				collection.Node.Get("chunk_tokens").Pos,
				"chunk_tokens must be from %d to %d, not %d",
				leastChunkTokens,
				mostChunkTokens,
				*tokens,
			)
		}
	}
	if floor := collection.MinScore; floor != nil {
		if s.MinScore = *floor; !(*floor >= 0 && *floor <= 1) {
			c.Add(collection.Node.Get("min_score").Pos, "min_score must be from 0 to 1, not %v", *floor)
		}
	}
	s.Stages = yamldoc.Values(collection.Stages)
	p := &knowledgev1.Pipeline{
		Name:        collection.Name.Value,
		ChunkTokens: int32(s.ChunkTokens),
		MinScore:    s.MinScore,
		Stages:      s.Stages,
	}
	if name := collection.Embedding; name.Given() {
		s.Embedding = new(c.model(name.Pos, name.Value))
		if provider, _, err := modelname.Parse(name.Value); err == nil && !modelname.Embeds(provider) {
			c.Add(
				name.Pos,
				"provider %s has no embedding models; use ollama, openai or google, or leave embedding out to search by keywords",
				provider,
			)
		}
		p.Embedding, p.EmbeddingPrice = name.Value, s.Embedding.Request(bundle.Sampling{}).GetPrice()
	}
	for _, stage := range collection.Stages {
		if !slices.Contains(search.Stages, stage.Value) {
			c.unknown("stage", stage, search.Stages)
		}
	}
	if len(s.Stages) == 0 {
		return p
	}
	profile := collection.Profile
	if profiles := c.project.Config.Profiles; !profile.Given() && len(profiles) == 1 {
		profile = profiles[0].Key
	}
	switch models, _ := c.profile(profile, ""); {
	case !profile.Given():
		c.Add(collection.Stages[0].Pos, "stages need a chat model; name one with profile")
	case len(models) > 0 && modelname.IsDummy(models[0].Name):
		c.Add(collection.Stages[0].Pos, "stages need a real chat model, and profile %s has %s", profile.Value, models[0].Name)
	case len(models) > 0:
		s.Chat = &models[0]
		p.ChatModel, p.ChatPrice = s.Chat.Name, s.Chat.Request(bundle.Sampling{}).GetPrice()
	}
	return p
}

// ResolvePipeline reads one pipeline, for the knowledge service.
func ResolvePipeline(source *bundlerv1.Source, name string) (*knowledgev1.Pipeline, []*bundlerv1.Document, error) {
	c := open(source, &gatev1.GateRequest{})
	c.Problems = &yamldoc.Problems{} // Those of other files do not stop a search.
	c.checkModels()
	collection := c.project.Collection(name)
	if collection == nil {
		return nil, nil, status.Errorf(codes.NotFound, "there is no pipeline %.100q", name)
	}
	pipeline := c.pipeline(collection, &bundle.Search{})
	for _, problem := range c.List() {
		return nil, nil, status.Errorf(codes.InvalidArgument, "%v: %s", position(problem.GetLocation()), problem.GetMessage())
	}
	return pipeline, collection.Documents, nil
}

// freezeSearch gives a search tool its index, and the tests that go with it.
func (c *compiler) freezeSearch(t *tool) {
	if t.tests != nil {
		return
	}
	t.tests = []*gatev1.Scenario{}
	s, before := t.frozen.Search, len(c.List())
	pipeline := c.pipeline(t.search.Collection, s)
	paths := project.Paths(t.search.documents())
	if len(c.List()) > before || len(paths) == 0 || c.schema.err != nil {
		return
	}
	if c.request.GetCheck() {
		s.Embedding, s.Chat, s.Stages, s.MinScore = nil, nil, nil, 0 // A check asks no model.
	}
	result, err := c.freeze(c.schema.ctx, pipeline, t.search.Documents, paths)
	if err != nil {
		c.failure = cmp.Or(
			c.failure,
			fmt.Errorf("the documents of %s could not be indexed: %s", t.Name.Value, status.Convert(err).Message()),
		)
		return
	}
	if s.Index, s.Dimensions = result.GetFrozen()[0].GetFiles(), int(result.GetDimensions()); s.Embedding != nil {
		s.Embedding.Digest = pipeline.GetEmbeddingDigest()
	}
	for _, document := range result.GetDocuments() {
		if document.GetWarning() != "" && s.Documents[document.GetName()] != "" {
			t.unread = append(t.unread, document.GetName()+": "+document.GetWarning())
		}
		if document.GetError() != "" && s.Documents[document.GetName()] != "" {
			c.Add(yamldoc.Pos{Path: document.GetName()}, "%s", document.GetError())
		}
	}
	index, err := search.Open(s.Index)
	if c.failure = cmp.Or(c.failure, err); err == nil {
		c.addSearchTests(t, index)
	}
}

func (c *compiler) addSearchTests(t *tool, index *search.Index) {
	add := func(name string, at *gatev1.Location, query, document string, topK int) {
		c.fingerprints[position(at)] = fingerprint(exact.String([]any{name, query, document, topK}))
		t.tests = append(t.tests, &gatev1.Scenario{
			Name:       t.Name.Value + "/" + name,
			Location:   at,
			CallerJson: "{}",
			Approvals:  gatev1.Approvals_APPROVALS_APPROVE,
			Call:       &modelv1.ToolCall{Tool: t.Name.Value, Arguments: exact.String(map[string]any{"query": query, "top_k": topK})},
			Assertions: []*gatev1.Assertion{
				{
					Critical: true,
					Location: at,
					Source:   "{document: " + document + "}",
					Kind:     &gatev1.Assertion_FindsDocument{FindsDocument: document},
				},
			},
		})
	}
	texts, err := ownTexts(index)
	c.failure = cmp.Or(c.failure, err)
	for _, own := range texts {
		topK, at := mostExcerpts, &gatev1.Location{Path: own.document}
		if slices.Contains(t.frozen.Search.Stages, search.Compress) {
			topK = min(topK, own.rank+search.DefaultTopK-1) // Each excerpt costs a call to the model.
		}
		add("finds "+own.document, at, own.query, own.finds, topK)
		// It follows the document's text, so an edit there is no change to the suite.
		c.fingerprints[position(at)] = fingerprint(exact.String([]any{"finds " + own.document, own.document, mostExcerpts}))
	}
	names := map[string]yamldoc.Pos{}
	for _, test := range t.search.Tests {
		name := cmp.Or(test.Name, test.Query)
		document, err := docpath.Find(test.Document.Value, t.search.Paths())
		if err != nil && test.Document.Given() {
			c.Add(test.Document.Pos, "%v", err)
		} else if t.frozen.Search.Documents[document] != "" && c.unique("test name", name, names) {
			add(
				fmt.Sprintf("%.120s", name.Value),
				test.Node.Location(),
				test.Query.Value,
				document,
				c.bounded(test.Node.Get("top_k"), "top_k", test.TopK, int64(t.frozen.Search.TopK), mostExcerpts),
			)
		}
	}
}

// freezeSearches puts the tests of every search tool in the gate, an agent's too.
func (b *targetBuilder) freezeSearches() {
	var tests []*gatev1.Scenario
	for _, name := range slices.Sorted(maps.Keys(b.used)) {
		if t := b.used[name]; t.search != nil {
			b.freezeSearch(t)
			tests = append(tests, t.tests...)
		}
	}
	b.addToolLane(tests)
}

// plant reads a scenario's own documents.
func (b *scenarioBuilder) plant(documents []yamldoc.Entry[text]) {
	for _, entry := range documents {
		if len(search.Split(entry.Key.Value, search.Markdown(entry.Value.Value), 0)) == 0 {
			b.Add(entry.Key.Pos, "the planted document %q has no text", entry.Key.Value)
		}
		b.Documents = append(b.Documents, &gatev1.PlantedDocument{Name: entry.Key.Value, Text: entry.Value.Value})
	}
}
