// Package cache keeps what is slow to make again: a document's text, and a text's vector.
// An entry is checked when it is read, and a damaged one is simply missing.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
)

// Key names an entry by all that it was made from.
type Key [sha256.Size]byte

// KeyOf hashes parts so that no two lists of them meet.
func KeyOf(parts ...string) Key {
	var joined []byte
	for _, part := range parts {
		joined = append(binary.AppendUvarint(joined, uint64(len(part))), part...)
	}
	return sha256.Sum256(joined)
}

// A record is its checksum, its value's length, its key and its value.
const header = 4 + 4 + sha256.Size

// Cache is one file that grows by records, so that an ingest which fails keeps the work that it paid for.
// Its user must hold a lock on the file.
type Cache struct {
	file    *os.File
	entries map[Key][]byte
	used    map[Key]bool
	records int
}

// Open reads the file up to its first damaged record, and drops the rest.
func Open(path string) (*Cache, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	c := &Cache{entries: map[Key][]byte{}, used: map[Key]bool{}}
	rest := data
	for len(rest) >= header {
		end := header + int64(binary.LittleEndian.Uint32(rest[4:]))
		if end > int64(len(rest)) || crc32.ChecksumIEEE(rest[4:end]) != binary.LittleEndian.Uint32(rest) {
			break
		}
		c.entries[Key(rest[8:header])], rest = rest[header:end], rest[end:]
		c.records++
	}
	if c.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return nil, err
	}
	if err := c.file.Truncate(int64(len(data) - len(rest))); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Get returns an entry, or nil.
func (c *Cache) Get(key Key) []byte {
	value := c.entries[key]
	if value != nil {
		c.used[key] = true
	}
	return value
}

// Put stores an entry.
func (c *Cache) Put(key Key, value []byte) error {
	c.entries[key], c.used[key] = value, true
	c.records++
	_, err := c.file.Write(record(key, value))
	return err
}

func record(key Key, value []byte) []byte {
	out := bytes.Join([][]byte{make([]byte, 8), key[:], value}, nil)
	binary.LittleEndian.PutUint32(out[4:], uint32(len(value)))
	binary.LittleEndian.PutUint32(out, crc32.ChecksumIEEE(out[4:]))
	return out
}

// Clear drops every entry.
func (c *Cache) Clear() error {
	clear(c.used)
	return c.Prune()
}

// Prune drops the entries that were neither read nor stored since Open.
func (c *Cache) Prune() error {
	if c.records == len(c.used) {
		return nil
	}
	var kept []byte
	for key, value := range c.entries {
		if c.used[key] {
			kept = append(kept, record(key, value)...)
		} else {
			delete(c.entries, key)
		}
	}
	c.records = len(c.entries)
	if err := c.file.Truncate(0); err != nil {
		return err
	}
	_, err := c.file.Write(kept)
	return err
}

// Close releases the file.
func (c *Cache) Close() error { return c.file.Close() }
