// Package paging reads the size and the token of a request for a list, and cuts the page.
package paging

import (
	"cmp"
	"strconv"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	defaultSize = 100
	LargestSize = 1000
)

type paged interface {
	GetPageSize() int32
	GetPageToken() string
}

// Size is how many items a page has.
func Size(request paged) int32 {
	return min(cmp.Or(max(request.GetPageSize(), 0), defaultSize), LargestSize)
}

// Cursor reads a page token that is a number.
func Cursor(request paged, first int64) (int64, error) {
	if request.GetPageToken() == "" {
		return first, nil
	}
	n, err := strconv.ParseInt(request.GetPageToken(), 10, 64)
	if err != nil {
		return 0, status.Errorf(codes.InvalidArgument, "%q is not a page token", request.GetPageToken())
	}
	return n, nil
}

// Of converts rows, of which one more than the page's size was asked for, and gives the next token.
func Of[Row, Item any](request paged, rows []Row, convert func(Row) (Item, string)) (items []Item, next string) {
	for i, row := range rows {
		if i == int(Size(request)) {
			return items, next
		}
		var item Item
		item, next = convert(row)
		items = append(items, item)
	}
	return items, ""
}

// Token writes what Cursor reads.
func Token(n int64) string { return strconv.FormatInt(n, 10) }
