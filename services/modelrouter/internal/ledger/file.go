package ledger

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// File is a Store for the processes of one machine. It leaves flushing to the system, so it
// survives the death of any process, but a power cut can lose the last updates.
type File struct {
	path   string
	file   *os.File
	buffer bytes.Buffer
}

// NewFile opens nothing.
func NewFile(home string) *File { return &File{path: filepath.Join(home, "model-ledger.json")} }

// Update implements Store.
func (f *File) Update(_ context.Context, change func([]byte, time.Time) ([]byte, error)) error {
	if err := f.update(change); err != nil {
		f.Close() // The next update opens whatever is at the path by then.
		return fmt.Errorf("%s: %w", f.path, err)
	}
	return nil
}

func (f *File) update(change func([]byte, time.Time) ([]byte, error)) (err error) {
	if f.file == nil {
		if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
			return err
		}
		if f.file, err = os.OpenFile(f.path, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
			return err
		}
	}
	fd := int(f.file.Fd())
	if err := syscall.Flock(fd, syscall.LOCK_EX); err != nil {
		return err
	}
	defer func() { _ = syscall.Flock(fd, syscall.LOCK_UN) }()

	f.buffer.Reset()
	if _, err := f.buffer.ReadFrom(io.NewSectionReader(f.file, 0, math.MaxInt64)); err != nil {
		return err
	}
	document, err := change(f.buffer.Bytes(), time.Now())
	if err != nil {
		return err
	}
	// Spaces cover the old tail. Truncating would be a second step, and a kill could come between.
	document = append(document, bytes.Repeat([]byte{' '}, max(f.buffer.Len()-len(document), 0))...)
	_, err = f.file.WriteAt(document, 0)
	return err
}

// Close implements Store.
func (f *File) Close() {
	if f.file != nil {
		_ = f.file.Close()
		f.file = nil
	}
}
