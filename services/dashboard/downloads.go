package dashboard

import (
	"archive/zip"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// pageOf is where signing in leads: to the address, or for a download to the page that offers it.
func pageOf(address url.URL) string {
	for _, download := range []string{"/audit/export", "/gates/*/bundle", "/gates/*/image"} {
		if is, _ := path.Match(download, address.Path); is {
			address.Path = path.Dir(address.Path)
		}
	}
	return address.RequestURI()
}

// attach makes the answer a download. A link must not ask for one itself, or it would save an error as the file.
func (v *pageRequest) attach(name, kind string) {
	v.w.Header().Set("Content-Type", kind)
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

func downloadBundle(v *pageRequest) error {
	response, err := v.api.GetBundle(v.ctx, &registryv1.GetBundleRequest{GateId: v.get("id")})
	if err != nil {
		return err
	}
	b, err := bundle.FilesOf(response.GetFiles()).Open()
	if err != nil {
		return err
	}
	if len(b.CodePaths()) > 0 {
		const refusal = "%s ships with code that only the project's folder has; there, run: shipyard export %[1]s --out DIR"
		return status.Errorf(codes.FailedPrecondition, refusal, b.Server.Name)
	}
	v.attach(b.Server.Name+".zip", "application/zip")
	archive := zip.NewWriter(v.w)
	defer archive.Close()
	for _, file := range response.GetFiles() {
		// These fail only if the browser has gone.
		if entry, err := archive.Create(b.Server.Name + "/" + file.GetPath()); err == nil {
			_, _ = entry.Write(file.GetContent())
		}
	}
	return nil
}

func downloadImage(v *pageRequest) error {
	stream, err := v.api.BuildImage(v.ctx, &registryv1.BuildImageRequest{GateId: v.get("id")})
	if err != nil {
		return err
	}
	message, err := stream.Recv()
	if err != nil {
		return err
	}
	v.attach(strings.ReplaceAll(path.Base(message.GetImage().GetReference()), ":", "-")+".tar", "application/x-tar")
	for ; err == nil; message, err = stream.Recv() {
		_, _ = v.w.Write(message.GetChunk()) // If the browser has gone, the stream ends too.
	}
	if !errors.Is(err, io.EOF) {
		panic(http.ErrAbortHandler) // A part must not download as though it were the whole.
	}
	return nil
}
