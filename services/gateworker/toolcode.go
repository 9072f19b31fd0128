package gateworker

import (
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

var _ toolcall.Witness = (*rehearsal)(nil)

// Answered implements toolcall.Witness.
func (r *rehearsal) Answered(tool string, by gatev1.Ran) {
	result := r.e.result
	if result.Ran == nil {
		result.Ran = map[string]gatev1.Ran{}
	}
	result.Ran[tool] = max(result.GetRan()[tool], by)
}
