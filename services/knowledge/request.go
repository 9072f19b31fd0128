package knowledge

import (
	"errors"
	"fmt"

	"github.com/shipyard-dev/shipyard/pkg/pb/knowledgev1"
)

// Limits on one pipeline.
const (
	MinChunkTokens = 16
	MaxChunkTokens = 8192
	MaxDocuments   = 50_000
	MaxChunks      = 500_000
)

func checkRequest(req *knowledgev1.IngestRequest) error {
	p := req.GetPipeline()
	switch tokens := p.GetChunkTokens(); {
	case req.GetProject() == "" || p.GetName() == "":
		return errors.New("the project and the pipeline each need a name")
	case tokens != 0 && (tokens < MinChunkTokens || tokens > MaxChunkTokens):
		return fmt.Errorf("chunk_tokens is %d, and must be from %d to %d", tokens, MinChunkTokens, MaxChunkTokens)
	case !(p.GetMinScore() >= 0 && p.GetMinScore() <= 1):
		return fmt.Errorf("min_score is %v, and must be from 0 to 1", p.GetMinScore())
	case len(p.GetStages()) > 0 && p.GetChatModel() == "":
		return errors.New("the stages need a chat model")
	case len(req.GetDocuments()) > MaxDocuments:
		return fmt.Errorf("there are %d documents, and the limit is %d", len(req.GetDocuments()), MaxDocuments)
	}
	given := map[string]bool{}
	for _, document := range req.GetDocuments() {
		if document.GetName() == "" {
			return errors.New("a document has no name")
		}
		if given[document.GetName()] {
			return fmt.Errorf("document %q was given twice", document.GetName())
		}
		given[document.GetName()] = true
	}
	for _, subset := range req.GetFreeze() {
		for _, name := range subset.GetDocuments() {
			if !given[name] {
				return fmt.Errorf("document %q is to be frozen, but was not given", name)
			}
		}
	}
	return stages(p).Check()
}
