package projects

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
)

const mostLibraries, mostOverlays = 64, 1024

// A sourceCache remembers what follows from the digest of a project's files, which most requests need.
type sourceCache struct {
	libraries *lru.Cache[string, *bundlerv1.Library]
	overlays  *lru.Cache[string, string]
	// describing keeps requests that come together from each reading the project.
	describing sync.Mutex
}

func newSourceCache() *sourceCache {
	c := &sourceCache{}
	c.libraries, _ = lru.New[string, *bundlerv1.Library](mostLibraries) // These fail only for a size below 1.
	c.overlays, _ = lru.New[string, string](mostOverlays)
	return c
}

// Describe says what the files of a digest hold. The result is shared, and not to be changed.
func (s *Service) Describe(ctx context.Context, digest string) (*bundlerv1.Library, error) {
	if library, cached := s.sources.libraries.Get(digest); cached {
		return library, nil
	}
	s.sources.describing.Lock()
	defer s.sources.describing.Unlock()
	if library, cached := s.sources.libraries.Get(digest); cached {
		return library, nil
	}
	described, err := s.Bundler.Describe(ctx, &bundlerv1.DescribeRequest{SourceDigest: digest})
	if err == nil {
		s.sources.libraries.Add(digest, described.GetLibrary())
	}
	return described.GetLibrary(), err
}

// EditSource stores a changed copy of a project's files.
func (s *Service) EditSource(ctx context.Context, digest string, change func(*bundlerv1.Source)) (string, error) {
	source := &bundlerv1.Source{}
	if err := s.Blobs.GetMessage(ctx, digest, source); err != nil {
		return "", err
	}
	change(source)
	return s.Blobs.PutMessage(ctx, source)
}

// editOnce is EditSource for a change that depends on nothing but its inputs.
func (s *Service) editOnce(ctx context.Context, digest string, inputs []any, change func(*bundlerv1.Source)) (string, error) {
	encoded, err := json.Marshal(inputs)
	if err != nil {
		return "", err
	}
	key := digest + blobs.Digest(encoded)
	if edited, cached := s.sources.overlays.Get(key); cached {
		// Retention may have removed it.
		if has, err := s.Blobs.Has(ctx, edited); has || err != nil {
			return edited, err
		}
	}
	edited, err := s.EditSource(ctx, digest, change)
	if err == nil {
		s.sources.overlays.Add(key, edited)
	}
	return edited, err
}

// Differing lists the keys that two maps do not agree on.
func Differing(a, b map[string]string) []string {
	keys := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
	return slices.DeleteFunc(keys, func(key string) bool { return a[key] == b[key] })
}
