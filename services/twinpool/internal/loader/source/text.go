// Package source reads a user's database files as text, and reports faults in them.
package source

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on a file, and on one statement or row of it.
const (
	MaxFileBytes int64 = 4 << 30
	MaxItemBytes       = 64 << 20
)

// Text returns r without a byte-order mark and with LF line ends.
func Text(r io.Reader) io.Reader {
	decoded := transform.NewReader(&limited{r: r, left: MaxFileBytes}, unicode.BOMOverride(transform.Nop))
	return transform.NewReader(decoded, &lineEnds{})
}

type limited struct {
	r    io.Reader
	left int64
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if l.left -= int64(n); l.left < 0 {
		return 0, Failf(0, "the file is larger than the limit of %d GiB", MaxFileBytes>>30)
	}
	if errors.Is(err, gzip.ErrChecksum) || errors.Is(err, io.ErrUnexpectedEOF) {
		return n, Failf(0, "the file is damaged or cut off")
	}
	return n, err
}

// lineEnds goes by the first line end: in a file saved with LF, a CR is part of a value.
type lineEnds struct {
	transform.NopResetter
	first string
}

func (l *lineEnds) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	if l.first == "\n" {
		return transform.Nop.Transform(dst, src, atEOF)
	}
	for ; read < len(src); read++ {
		if written == len(dst) {
			return written, read, transform.ErrShortDst
		}
		c, end := src[read], ""
		switch {
		case c == '\n':
			end = "\n"
		case c != '\r':
		case read+1 == len(src) && !atEOF:
			return written, read, transform.ErrShortSrc
		case bytes.HasPrefix(src[read:], []byte("\r\n")):
			end = "\r\n"
		default:
			end = "\r"
		}
		if l.first == "" {
			l.first = end
		}
		if l.first != "\n" && end == "\r\n" {
			continue
		}
		if l.first == "\r" && end == "\r" {
			c = '\n'
		}
		dst[written] = c
		written++
	}
	return written, read, nil
}
