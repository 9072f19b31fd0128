package mcpgateway

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

// largestResult is about 12,000 tokens.
const largestResult = 48 << 10

// A limit is on the characters of each text and the items of each list.
type limit struct{ text, items int }

// fit encodes a result. One that is too large is shortened no more than it has to be, and says so.
func fit(result object) string {
	whole := exact.String(result)
	text := whole
	_, paged := result["next_page_token"]
	for _, l := range []limit{{16000, 400}, {4000, 200}, {1000, 100}, {400, 40}, {200, 16}, {200, 6}, {200, 2}} {
		if len(text) <= largestResult {
			break
		}
		// A model may have written a number that exact.Parse refuses.
		short, decoder := object{}, json.NewDecoder(strings.NewReader(whole))
		decoder.UseNumber()
		_ = decoder.Decode(&short) // It was just encoded.
		for key, value := range short {
			// An item that was left out of a page would be on no other.
			if page, ok := value.([]any); ok && paged {
				short[key] = l.shortenEach(page)
			} else {
				short[key] = l.shorten(value)
			}
		}
		short["shortened"] = true
		text = exact.String(short)
	}
	return text
}

func (l limit) shortenEach(list []any) []any {
	for i, item := range list {
		list[i] = l.shorten(item)
	}
	return list
}

// shorten keeps both ends of a list, since the end of a trace matters as much as its start.
func (l limit) shorten(value any) any {
	switch v := value.(type) {
	case string:
		if runes := []rune(v); len(runes) > l.text {
			return fmt.Sprintf("%s… (%d characters left out)", string(runes[:l.text]), len(runes)-l.text)
		}
	case []any:
		if len(v) > l.items {
			v = slices.Replace(v, l.items/2, len(v)-l.items/2, any(fmt.Sprintf("… (%d items left out)", len(v)-l.items)))
		}
		return l.shortenEach(v)
	case object:
		for key, field := range v {
			v[key] = l.shorten(field)
		}
	}
	return value
}
