package registry

import (
	"context"
	"encoding/json"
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

func (r *Registry) describe(ctx context.Context, digest string) (*bundlerv1.Library, error) {
	if library, cached := r.sources.libraries.Get(digest); cached {
		return library, nil
	}
	r.sources.describing.Lock()
	defer r.sources.describing.Unlock()
	if library, cached := r.sources.libraries.Get(digest); cached {
		return library, nil
	}
	described, err := r.Bundler.Describe(ctx, &bundlerv1.DescribeRequest{SourceDigest: digest})
	if err == nil {
		r.sources.libraries.Add(digest, described.GetLibrary())
	}
	return described.GetLibrary(), err
}

// edit stores a changed copy of a project's files.
func (r *Registry) edit(ctx context.Context, digest string, change func(*bundlerv1.Source)) (string, error) {
	source := &bundlerv1.Source{}
	if err := r.Blobs.GetMessage(ctx, digest, source); err != nil {
		return "", err
	}
	change(source)
	return r.Blobs.PutMessage(ctx, source)
}

// editOnce is edit for a change that depends on nothing but its inputs.
func (r *Registry) editOnce(ctx context.Context, digest string, inputs []any, change func(*bundlerv1.Source)) (string, error) {
	encoded, err := json.Marshal(inputs)
	if err != nil {
		return "", err
	}
	key := digest + blobs.Digest(encoded)
	if edited, cached := r.sources.overlays.Get(key); cached {
		// Retention may have removed it.
		if has, err := r.Blobs.Has(ctx, edited); has || err != nil {
			return edited, err
		}
	}
	edited, err := r.edit(ctx, digest, change)
	if err == nil {
		r.sources.overlays.Add(key, edited)
	}
	return edited, err
}
