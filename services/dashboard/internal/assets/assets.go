// Package assets holds the browser's files. make assets builds them from the folder web.
package assets

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io"
	"mime"
	"net/http"
	"path"
	"strings"
	"sync"
)

//go:embed dist
var files embed.FS

// A file is prepared when it is first asked for.
type file struct {
	url     string
	content []byte
	gzipped func() []byte
}

var prepared sync.Map

func open(name string) *file {
	if f, ok := prepared.Load(name); ok {
		return f.(*file)
	}
	content, err := files.ReadFile("dist/" + name)
	if err != nil {
		return nil
	}
	sum := sha256.Sum256(content)
	f, _ := prepared.LoadOrStore(
		name,
		&file{"/assets/" + name + "?v=" + hex.EncodeToString(sum[:6]), content, sync.OnceValue(func() []byte {
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			_, _ = io.Copy(w, bytes.NewReader(content)) // A buffer takes it all.
			_ = w.Close()
			return packed.Bytes()
		})},
	)
	return f.(*file)
}

// URL changes with the file, so a browser can keep it for good.
func URL(name string) string { return open(name).url }

// Text is a file's content.
func Text(name string) string { return string(open(name).content) }

// Serve answers for /assets/{name}.
func Serve(w http.ResponseWriter, r *http.Request) {
	f := open(r.PathValue("name"))
	if f == nil {
		http.NotFound(w, r)
		return
	}
	if r.URL.RequestURI() == f.url { // A replica of another release has another file.
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	w.Header().Set("Content-Type", mime.TypeByExtension(path.Ext(r.URL.Path)))
	w.Header().Set("Vary", "Accept-Encoding")
	content := f.content
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		content = f.gzipped()
	}
	_, _ = w.Write(content) // The browser has gone.
}
