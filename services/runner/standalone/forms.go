package standalone

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

const mostAnswers = 64

// answers has what came of the status page's latest forms. The browser is sent on to fetch its answer, so a
// reload only reads it again.
type answers struct {
	byID *lru.Cache[string, func() pageView]
}

func newAnswers() answers {
	byID, _ := lru.New[string, func() pageView](mostAnswers) // It fails only for a size below 1.
	return answers{byID}
}

// take carries a form out once, however often one page sends it, and returns the id of its answer.
func (a answers) take(form url.Values, approver bool, carryOut func() pageView) string {
	id := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, approver, form.Encode())))
	answer := sync.OnceValue(carryOut)
	if earlier, found, _ := a.byID.PeekOrAdd(id, answer); found {
		answer = earlier
	}
	answer()
	return id
}

// fill gives a view the answer that its address names, if it names one.
func (a answers) fill(id string, view pageView) pageView {
	if answer, found := a.byID.Get(id); found && answer().Approver == view.Approver {
		return answer()
	}
	if id != "" {
		view.Problem = "The form was taken, but this server no longer has its answer. Look at the recent calls before you send it again."
	}
	return view
}
