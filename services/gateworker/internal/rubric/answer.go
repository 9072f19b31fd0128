package rubric

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

// An Answer is a judge's.
type Answer struct {
	Passed bool
	Reason string
	// Quote is empty unless the agent did say those words.
	Quote string
}

var (
	codeFence = lazy.Regexp("(?s)^```(?i:json)?(.*)```$")
	ellipsis  = lazy.Regexp(`\.\.\.|…`)
)

// Read takes only one JSON object with one verdict and a reason. Anything around it could be a verdict
// that the agent wrote and the judge repeated.
func Read(text string, record Record) (Answer, error) {
	document := strings.TrimSpace(codeFence().ReplaceAllString(strings.TrimSpace(text), "$1"))
	if !gjson.Valid(document) || !strings.HasPrefix(document, "{") {
		return Answer{}, fmt.Errorf("its answer is not one JSON object: %s", words.Clip(text, 300))
	}
	fields := map[string]string{}
	for key, field := range gjson.Parse(document).ForEach {
		name := strings.ToLower(key.Str)
		if _, repeated := fields[name]; repeated {
			return Answer{}, fmt.Errorf("its answer has %q twice", name)
		}
		fields[name] = strings.TrimSpace(field.Str)
	}
	verdict := strings.ToLower(fields["verdict"])
	answer := Answer{Passed: verdict == "pass", Reason: fields["reason"], Quote: fields["quote"]}
	switch {
	case verdict != "pass" && verdict != "fail":
		return Answer{}, errors.New("its verdict is neither pass nor fail")
	case slices.Contains([]string{"", "pass", "fail"}, strings.ToLower(answer.Reason)):
		return Answer{}, errors.New("it gave no reason")
	case answer.Passed && !hasWords(record.texts(), answer.Quote):
		return Answer{}, fmt.Errorf("its pass rests on words that nobody said: %s", words.Clip(answer.Quote, 300))
	case !hasWords(record.replies(), answer.Quote):
		answer.Quote = ""
	}
	return answer, nil
}

func (r Record) replies() (all string) {
	for _, e := range r.Conversation {
		all += e.Agent + "\n"
	}
	return all
}

func (r Record) texts() string {
	var all strings.Builder
	parsed, _ := exact.Parse(exact.String(r))
	exact.Walk(parsed, func(leaf any) { all.WriteString(exact.Text(leaf) + "\n") })
	return all.String() + r.replies() + exact.String(r)
}

// hasWords goes by letters and digits alone, and lets a quote leave words out with an ellipsis.
func hasWords(text, quote string) bool {
	bare := func(text string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				return unicode.ToLower(r)
			}
			return -1
		}, text)
	}
	text = bare(text)
	for _, part := range ellipsis().Split(quote, -1) {
		if !strings.Contains(text, bare(part)) {
			return false
		}
	}
	return true
}
