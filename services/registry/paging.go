package registry

import (
	"cmp"
	"strconv"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	defaultPage = 100
	largestPage = 1000
)

type paged interface {
	GetPageSize() int32
	GetPageToken() string
}

func pageSize(request paged) int32 {
	return min(cmp.Or(max(request.GetPageSize(), 0), defaultPage), largestPage)
}

// cursor reads a page token that is a number.
func cursor(request paged, first int64) (int64, error) {
	if request.GetPageToken() == "" {
		return first, nil
	}
	n, err := strconv.ParseInt(request.GetPageToken(), 10, 64)
	if err != nil {
		return 0, status.Errorf(codes.InvalidArgument, "%q is not a page token", request.GetPageToken())
	}
	return n, nil
}

// page converts rows, of which one more than the page's size was asked for, and gives the next token.
func page[Row, Item any](request paged, rows []Row, convert func(Row) (Item, string)) (items []Item, next string) {
	for i, row := range rows {
		if i == int(pageSize(request)) {
			return items, next
		}
		var item Item
		item, next = convert(row)
		items = append(items, item)
	}
	return items, ""
}

func place(n int64) string { return strconv.FormatInt(n, 10) }
