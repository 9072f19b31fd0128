package extract

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	pdferrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/shipyard-dev/shipyard/pkg/search"
)

const (
	pdfMemoryPages = 1 << 30 / (64 << 10)
	pdfTimeout     = 5 * time.Minute
	pdfsAtOnce     = 2
)

// ErrReader means that the PDF reader did not start, which is no fault of the file.
var ErrReader = errors.New("the PDF reader did not start")

// pdfiumPool runs PDFium as WebAssembly: no cgo, no files, bounded memory, and it can be stopped.
// It is compiled when the first PDF comes.
type pdfiumPool struct {
	mu   sync.Mutex
	pool pdfium.Pool
}

func (p *pdfiumPool) instance(ctx context.Context, cacheDir string) (pdfium.Pdfium, error) {
	p.mu.Lock()
	var err error
	if p.pool == nil {
		p.pool, err = startPDFium(cacheDir)
	}
	pool := p.pool
	p.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return pool.GetInstanceWithContext(ctx)
}

func startPDFium(cacheDir string) (pdfium.Pool, error) {
	config := wazero.NewRuntimeConfig().WithCloseOnContextDone(true).WithMemoryLimitPages(pdfMemoryPages).
		WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling)
	if cacheDir != "" {
		cache, err := wazero.NewCompilationCacheWithDir(cacheDir)
		if err != nil {
			return nil, err
		}
		config = config.WithCompilationCache(cache)
	}
	return webassembly.Init(webassembly.Config{
		Context:  experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0)),
		MaxTotal: pdfsAtOnce, RuntimeConfig: config, Stdout: io.Discard, Stderr: io.Discard,
		FSConfig: wazero.NewFSConfig(), // Without this, the library mounts the host's root.
	})
}

// Close frees the PDF reader.
func (e *Extractor) Close() error {
	e.pdfium.mu.Lock()
	defer e.pdfium.mu.Unlock()
	if e.pdfium.pool == nil {
		return nil
	}
	return e.pdfium.pool.Close()
}

func (e *Extractor) pdf(ctx context.Context, content []byte) (Document, error) {
	reader, err := e.pdfium.instance(ctx, e.CacheDir)
	if err != nil {
		return Document{}, fmt.Errorf("%w: %w", ErrReader, err)
	}
	ctx, cancel := context.WithTimeoutCause(
		ctx,
		pdfTimeout,
		fmt.Errorf("it took more than %v to read, which is the limit; split it", pdfTimeout),
	)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = reader.Kill() })
	defer func() {
		if stop() {
			_ = reader.Close() // The text has been copied out.
		}
	}()
	doc, err := readPDF(reader, content)
	if ctx.Err() != nil {
		return Document{}, context.Cause(ctx)
	}
	return doc, err
}

// PDFium marks a hyphen that only breaks a word across lines.
var lineBreakHyphens = strings.NewReplacer("\x02", "", "\uFFFE", "", "\x00", "")

func readPDF(reader pdfium.Pdfium, content []byte) (Document, error) {
	file, err := reader.OpenDocument(&requests.OpenDocument{File: &content})
	if errors.Is(err, pdferrors.ErrPassword) || errors.Is(err, pdferrors.ErrSecurity) {
		return Document{}, errEncrypted
	} else if err != nil {
		return Document{}, fmt.Errorf("it is damaged, or not a PDF (%w)", err)
	}
	count, err := reader.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: file.Document})
	if err != nil {
		return Document{}, fmt.Errorf("its pages cannot be counted (%w)", err)
	}
	if err := checkPages(count.PageCount); err != nil {
		return Document{}, err
	}
	var outline search.Outline
	var layout pdfLayout
	var unread []string
	size := 0
	for i := range count.PageCount {
		page := requests.Page{ByIndex: &requests.PageByIndex{Document: file.Document, Index: i}}
		found, err := reader.GetPageTextStructured(
			&requests.GetPageTextStructured{Page: page, Mode: requests.GetPageTextStructuredModeChars},
		)
		if err != nil {
			return Document{}, fmt.Errorf("its page %d is damaged (%w)", i+1, err)
		}
		text := layout.page(pdfLines(found.Chars))
		if size += len(text); size > MaxTextBytes {
			return Document{}, errTooLong
		}
		if isPicture(reader, page, text) {
			unread = append(unread, strconv.Itoa(i+1))
		}
		outline.Page(i + 1)
		outline.Text(text)
	}
	doc := Document{Sections: outline.Sections(), Pages: count.PageCount}
	if len(doc.Sections) == 0 {
		return Document{}, errors.New("it has no text, so it is scanned or blank; run it through OCR first")
	}
	if len(unread) > 0 {
		doc.Warning = "these pages are images, which cannot be searched without OCR: " + strings.Join(unread, ", ")
	}
	return doc, nil
}

// isPicture is true for a page that shows something besides text, and has no more text than a page number.
func isPicture(reader pdfium.Pdfium, page requests.Page, text string) bool {
	const pageNumber = len("Page 100 of 100")
	if len(text) > pageNumber {
		return false
	}
	objects, err := reader.FPDFPage_CountObjects(&requests.FPDFPage_CountObjects{Page: page})
	if err != nil || text == "" {
		return err != nil || objects.Count > 0
	}
	for i := range objects.Count {
		object, err := reader.FPDFPage_GetObject(&requests.FPDFPage_GetObject{Page: page, Index: i})
		if err != nil {
			return true
		}
		kind, err := reader.FPDFPageObj_GetType(&requests.FPDFPageObj_GetType{PageObject: object.PageObject})
		if err != nil || kind.Type == enums.FPDF_PAGEOBJ_IMAGE {
			return true
		}
	}
	return false
}
