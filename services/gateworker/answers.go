package gateworker

import (
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

var _ toolcall.Answerer = (*rehearsal)(nil)

// Answers are those of a tool's test that runs the real script.
func (r *rehearsal) Answers() *gatev1.FetchAnswers { return r.scenario.GetFetch() }
