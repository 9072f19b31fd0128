package knowledge

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/knowledgev1"
	"github.com/shipyard-dev/shipyard/pkg/search"
)

// freeze makes an index of the named documents, or of all for no names.
func (in *ingest) freeze(documents []*document, names []string) (map[string][]byte, error) {
	names = slices.Sorted(slices.Values(names))
	var chunks []search.Chunk
	for _, d := range documents {
		if _, named := slices.BinarySearch(names, d.Name); named || len(names) == 0 {
			chunks = append(chunks, d.chunks...)
		}
	}
	return search.Freeze(chunks, in.vectors(chunks))
}

func isNamed(d *document, name string) bool { return d.Name == name }

func (in *ingest) result(documents []*document, all map[string][]byte) (*knowledgev1.IngestResult, error) {
	index, err := search.Open(all)
	if err != nil {
		return nil, err
	}
	result := &knowledgev1.IngestResult{Dimensions: int32(index.Dimensions())}
	for _, d := range documents {
		result.Documents = append(result.Documents, d.DocumentInfo)
	}
	for _, subset := range in.req.GetFreeze() {
		files := all
		if names := slices.Sorted(slices.Values(subset.GetDocuments())); len(names) > 0 &&
			!slices.EqualFunc(documents, names, isNamed) {
			if files, err = in.freeze(documents, subset.GetDocuments()); err != nil {
				return nil, err
			}
		}
		result.Frozen = append(result.Frozen, &knowledgev1.FrozenIndex{Files: files})
	}
	return result, nil
}

func (in *ingest) label(documents []*document, all map[string][]byte) ([]byte, error) {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		sum.Write(all[name])
	}
	l := label{Pipeline: in.pipeline, Documents: map[string]string{}, Index: hex.EncodeToString(sum.Sum(nil))}
	for _, d := range documents {
		if d.Error == "" {
			l.Documents[d.Name] = in.fingerprint(d)
		}
	}
	return json.Marshal(l)
}
