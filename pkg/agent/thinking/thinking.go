// Package thinking tells a model's reply from the thinking that some servers leave in front of it.
package thinking

import (
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

var (
	tag     = lazy.Regexp(`(?i)<(/?)think(?:ing)?>`)
	leading = lazy.Regexp(`(?is)^[\s\x{FEFF}]*<think(?:ing)?>.*?(?:</think(?:ing)?>|$)`)
)

// Strip removes leading <think> blocks. One that is never closed takes all the text. A closing tag
// that comes first ends a block too, since some chat templates put the opening one in the prompt.
func Strip(text string) string {
	if !strings.Contains(text, "<") {
		return text
	}
	reply := text
	if OpenedByPrompt(reply) {
		reply = reply[closing().FindStringIndex(reply)[1]:]
	}
	for block := leading().FindStringSubmatch(reply); block != nil; block = leading().FindStringSubmatch(reply) {
		reply = reply[len(block[0]):]
	}
	if reply == text {
		return text
	}
	return strings.TrimSpace(reply)
}
