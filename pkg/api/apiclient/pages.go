package apiclient

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const pageSize = 1000

// Pages joins the pages of a list into one response, of at most limit items unless that is 0.
func Pages[Request proto.Message, Response interface {
	proto.Message
	GetNextPageToken() string
}](ctx context.Context, list func(context.Context, Request, ...grpc.CallOption) (Response, error), request Request,
	limit int) (all Response, err error) {
	set := func(m proto.Message, name protoreflect.Name, value any) {
		m.ProtoReflect().Set(m.ProtoReflect().Descriptor().Fields().ByName(name), protoreflect.ValueOf(value))
	}
	for asked := 0; ; asked += pageSize {
		size := pageSize
		if limit > 0 {
			size = min(size, limit-asked)
		}
		set(request, "page_size", int32(size))
		page, err := list(ctx, request)
		if err != nil {
			return all, err
		}
		if asked == 0 {
			all = page
		} else {
			page.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, items protoreflect.Value) bool {
				for i := 0; field.IsList() && i < items.List().Len(); i++ {
					all.ProtoReflect().Mutable(field).List().Append(items.List().Get(i))
				}
				return true
			})
		}
		set(all, "next_page_token", page.GetNextPageToken())
		if set(request, "page_token", page.GetNextPageToken()); page.GetNextPageToken() == "" || asked+size == limit {
			return all, nil
		}
	}
}
