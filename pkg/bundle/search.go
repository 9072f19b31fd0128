package bundle

import "path"

// A Search is a tool over frozen documents.
type Search struct {
	// Pipeline is empty for a document that is in none.
	Pipeline string `json:"pipeline,omitempty"`
	// OneDocument means that the tool is for that document, and not for all of its pipeline.
	OneDocument bool `json:"one_document,omitempty"`
	// Documents has the digest of each, by path.
	Documents   map[string]string `json:"documents"`
	TopK        int               `json:"top_k"`
	ChunkTokens int               `json:"chunk_tokens,omitempty"`
	MinScore    float64           `json:"min_score,omitempty"`
	Embedding   *Model            `json:"embedding,omitempty"`
	Dimensions  int               `json:"dimensions,omitempty"`
	Stages      []string          `json:"stages,omitempty"`
	Chat        *Model            `json:"chat,omitempty"`
	// Index has the files of package search, by name.
	Index map[string][]byte `json:"-"`
}

// Models lists those that a search calls. The search may be nil.
func (s *Search) Models() (models []Model) {
	if s != nil && s.Embedding != nil {
		models = append(models, *s.Embedding)
	}
	if s != nil && s.Chat != nil {
		models = append(models, *s.Chat)
	}
	return models
}

// Models lists those of the agents and of the search tools, with repeats.
func (b *Bundle) Models() (models []Model) {
	for _, agent := range b.Agents {
		models = append(models, agent.Models...)
	}
	for _, tool := range b.Tools {
		models = append(models, tool.Search.Models()...)
	}
	return models
}

func indexFolder(tool string) string { return path.Join("knowledge", tool) }
