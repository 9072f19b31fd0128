// Package secretfile keeps secrets in files that are never seen half written.
package secretfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// ReadOrMake returns the file's content, making it first if it is missing. Of several processes
// that race, all get the same content, and it is on disk before any of them uses it.
func ReadOrMake(path string, make func() ([]byte, error)) ([]byte, error) {
	content, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return content, err
	}
	if content, err = make(); err != nil {
		return nil, err
	}
	if err := write(path, content, os.Link); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path)
}

// Replace returns once the new content is on disk.
func Replace(path string, content []byte) error { return write(path, content, os.Rename) }

func write(path string, content []byte, place func(from, to string) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	placed := place(file.Name(), path)
	if err := errors.Join(dir.Sync(), dir.Close()); err != nil {
		return err
	}
	return placed
}
