package runner

import (
	"testing"
	"time"
)

func TestIdleBundlesMakeRoom(t *testing.T) {
	var cache bundleCache
	start := time.Now()
	cache.entry("retired", start)
	live := cache.entry("live", start)
	cache.entry("live", start.Add(bundleIdle))
	cache.entry("new", start.Add(bundleIdle+time.Second))
	if len(cache.byDigest) != 2 || cache.byDigest["retired"] != nil || cache.byDigest["live"] != live {
		t.Errorf("the cache holds %v", cache.byDigest)
	}
}
