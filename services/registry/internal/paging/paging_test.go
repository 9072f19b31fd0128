package paging

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

func TestPagesGiveEveryRowOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := make([]int64, rapid.IntRange(0, 2500).Draw(t, "rows"))
		for i := range rows {
			rows[i] = int64(i + 1)
		}
		request := &registryv1.ListAuditRequest{PageSize: rapid.Int32Range(-1, 1500).Draw(t, "size")}
		var all []int64
		for more := true; more; more = request.GetPageToken() != "" {
			after, err := Cursor(request, 0)
			found := rows[after:min(len(rows), int(after)+int(Size(request))+1)]
			page, next := Of(request, found, func(row int64) (int64, string) { return row, Token(row) })
			if err != nil || len(page) > LargestSize || len(page) == 0 && len(rows) > 0 {
				t.Fatalf("a page has %d rows: %v", len(page), err)
			}
			all, request.PageToken = append(all, page...), next
		}
		if !slices.Equal(all, rows) {
			t.Fatalf("%d rows became %d", len(rows), len(all))
		}
	})
}
