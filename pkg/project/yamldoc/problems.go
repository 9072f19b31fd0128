// Package yamldoc reads YAML strictly. It keeps every value as it was typed, with its position, and
// collects problems rather than stopping at the first.
package yamldoc

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

const (
	mostProblems = 200
	// Past this many, problems are not looked for, so that a huge wrong file is refused quickly.
	mostCounted    = 10_000
	longestMessage = 1000
)

// A Pos is a place in a project's files. Its line is 0 for a whole file.
type Pos struct {
	Path         string
	Line, Column int
}

func (p Pos) String() string { return fmt.Sprintf("%s:%d", p.Path, p.Line) }

// Location converts the position for the API.
func (p Pos) Location() *gatev1.Location {
	return &gatev1.Location{Path: p.Path, Line: int32(p.Line), Column: int32(p.Column)}
}

type problem struct {
	Pos
	message string
}

// Problems is a set that is safe for concurrent use.
type Problems struct {
	mu  sync.Mutex
	set map[problem]bool
}

// Add records a problem.
func (p *Problems) Add(at Pos, format string, args ...any) {
	if p.full() {
		return
	}
	message := fmt.Sprintf(format, args...)
	if len(message) > longestMessage {
		message = message[:longestMessage] + "..."
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.set == nil {
		p.set = map[problem]bool{}
	}
	p.set[problem{at, strings.ToValidUTF8(message, "")}] = true
}

func (p *Problems) full() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.set) >= mostCounted
}

// List returns the problems in the order of the files.
func (p *Problems) List() []*gatev1.Problem {
	p.mu.Lock()
	defer p.mu.Unlock()
	sorted := slices.SortedFunc(maps.Keys(p.set), func(a, b problem) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), a.Line-b.Line, a.Column-b.Column, cmp.Compare(a.message, b.message))
	})
	var list []*gatev1.Problem
	for _, problem := range sorted[:min(len(sorted), mostProblems)] {
		list = append(list, &gatev1.Problem{Location: problem.Location(), Message: problem.message})
	}
	if more := len(sorted) - len(list); len(sorted) >= mostCounted {
		list = append(list, &gatev1.Problem{Message: fmt.Sprintf("and at least %d more", more)})
	} else if more > 0 {
		list = append(list, &gatev1.Problem{Message: fmt.Sprintf("and %d more", more)})
	}
	return list
}
