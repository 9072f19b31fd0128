// Package lazy puts off work that every command would otherwise do before main.
package lazy

import (
	"regexp"
	"sync"
	"testing"
)

// Regexp compiles a pattern at its first use. A test compiles it at once, so that a mistake in it shows.
func Regexp(pattern string) func() *regexp.Regexp {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	if testing.Testing() {
		compiled()
	}
	return compiled
}
