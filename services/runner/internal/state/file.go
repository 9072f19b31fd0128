package state

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"go.etcd.io/bbolt"
)

var bucketName = []byte("rows")

// A file is opened for each transaction, because bbolt lets only one process have it open, and each
// client on stdio starts a process of its own.
type file struct{ path string }

func openFile(folder, server string) (file, error) {
	return file{filepath.Join(folder, server+".db")}, os.MkdirAll(folder, 0o700)
}

func (file) close() {}

func (f file) transact(ctx context.Context, work func(rows) error) (err error) {
	// bbolt's own lock is tried only every 50 ms, so a busy process would starve the others.
	lock := flock.New(f.path + ".lock")
	if _, err := lock.TryLockContext(ctx, time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	db, err := bbolt.Open(f.path, 0o600, &bbolt.Options{Timeout: transactionLimit})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	t, err := db.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = t.Rollback() }() // It does nothing after a commit.
	r := &fileRows{at: time.Now(), changed: t.Bucket(bucketName) == nil}
	if r.bucket, err = t.CreateBucketIfNotExists(bucketName); err == nil {
		err = work(r)
	}
	if err != nil || !r.changed {
		return err
	}
	return t.Commit()
}

// In fileRows, a value begins with its expiry in milliseconds, or 0.
type fileRows struct {
	bucket  *bbolt.Bucket
	at      time.Time
	changed bool
}

const expiryBytes = 8

func (r *fileRows) now() time.Time { return r.at }

func (r *fileRows) expired(value []byte) bool {
	expiry := int64(binary.BigEndian.Uint64(value))
	return expiry != 0 && expiry <= r.at.UnixMilli()
}

func (r *fileRows) scan(prefix string, visit func(string, []byte) bool) error {
	cursor := r.bucket.Cursor()
	for key, value := cursor.Seek([]byte(prefix)); bytes.HasPrefix(key, []byte(prefix)); key, value = cursor.Next() {
		if !r.expired(value) && !visit(string(key), value[expiryBytes:]) {
			break
		}
	}
	return nil
}

func (r *fileRows) write(writes []write) (err error) {
	r.changed = true
	for _, w := range writes {
		if w.value == nil {
			err = errors.Join(err, r.bucket.Delete([]byte(w.key)))
			continue
		}
		var expiry uint64
		if !w.expires.IsZero() {
			expiry = uint64(w.expires.UnixMilli())
		}
		err = errors.Join(err, r.bucket.Put([]byte(w.key), append(binary.BigEndian.AppendUint64(nil, expiry), w.value...)))
	}
	return err
}

func (r *fileRows) dropExpired() error {
	var gone []write
	err := r.bucket.ForEach(func(key, value []byte) error {
		if r.expired(value) {
			gone = append(gone, write{key: string(key)})
		}
		return nil
	})
	if err != nil || len(gone) == 0 {
		return err
	}
	return r.write(gone)
}
