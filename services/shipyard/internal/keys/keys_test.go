package keys

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/bundle/attest"
)

func rotated(t *testing.T, name string) (Folder, [][size]byte) {
	f := Folder{Home: t.TempDir()}
	err := errors.Join(f.Init(), f.Rotate(name), f.Rotate(name))
	ring, ringErr := f.Ring(name)()
	if err := errors.Join(err, ringErr); err != nil {
		t.Fatal(err)
	}
	return f, ring
}

func TestRetiringKeepsTheKeyThatEverythingWasMovedTo(t *testing.T) {
	for name, fixed := range map[string]int{Data: 1, Cluster: 0} {
		f, before := rotated(t, name)
		err := f.Retire(name, func() error { return f.Rotate(name) })
		if after, _ := f.Ring(name)(); err != nil || len(after) != fixed+2 || after[fixed] != before[len(before)-1] ||
			!slices.Equal(after[:fixed], before[:fixed]) {
			t.Errorf("a rotation during the retiring of %s left %d keys: %v", name, len(after), err)
		}
		err = f.Retire(name, func() error { return nil })
		if after, _ := f.Ring(name)(); err != nil || len(after) != fixed+1 || after[fixed] == before[len(before)-1] {
			t.Errorf("retiring %s left %d keys: %v", name, len(after), err)
		}
	}
}

func TestRetiredDataKeysAreSetAside(t *testing.T) {
	f, _ := rotated(t, Data)
	before, _ := os.ReadFile(f.Path(Data))
	err := f.Retire(Data, func() error { return nil })
	copies, _ := filepath.Glob(f.Path(Data) + ".before-*")
	if err != nil || len(copies) != 1 {
		t.Fatal(copies, err)
	}
	if kept, _ := os.ReadFile(copies[0]); !bytes.Equal(kept, before) {
		t.Error("the copy is not the ring as it was")
	}
}

func TestABackupIsRefusedIfItsDataKeyChanges(t *testing.T) {
	f, _ := rotated(t, Data)
	save := func(records func() error) error {
		return f.Save(zip.NewWriter(io.Discard), attest.Keys{Home: f.Home}, records)
	}
	if err := save(func() error { return nil }); err != nil {
		t.Fatal(err)
	}
	if save(func() error { return f.Retire(Data, func() error { return nil }) }) == nil {
		t.Error("records were saved without the keys that they were stored with")
	}
}
