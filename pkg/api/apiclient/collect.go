package apiclient

import (
	"errors"
	"io"

	"google.golang.org/grpc"
)

// Collect reads a stream to its end, and shows each message as it comes.
func Collect[M any](stream grpc.ServerStreamingClient[M], err error, show func(*M)) (all []*M, _ error) {
	for err == nil {
		var message *M
		if message, err = stream.Recv(); err == nil {
			all = append(all, message)
			show(message)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return all, err
}
