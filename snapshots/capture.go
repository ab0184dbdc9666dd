package snapshots

import (
	"archive/zip"
	"fmt"
	"io"
)

// Captured is frozen state that waits for [Store.Save].
type Captured struct {
	names []string
	saves []Save
}

// Capture calls the Capture of each operation. No command may be applied
// while it runs.
func Capture(ops []Operation) (Captured, error) {
	var c Captured
	for _, op := range ops {
		if op.Capture == nil || op.Load == nil {
			return Captured{}, fmt.Errorf("snapshot operation %q needs both Capture and Load", op.Name)
		}
		c.names = append(c.names, op.Name)
	}
	if err := checkOperations(c.names); err != nil {
		return Captured{}, err
	}
	for _, op := range ops {
		save, err := op.Capture()
		if err != nil {
			return Captured{}, fmt.Errorf("capture %q: %w", op.Name, err)
		}
		if save == nil {
			return Captured{}, fmt.Errorf("capture %q: it returned a nil Save", op.Name)
		}
		c.saves = append(c.saves, save)
	}
	return c, nil
}

// Checksum sums up the names and contents of the files, and stores nothing.
func (c Captured) Checksum() (uint64, error) {
	b := &builder{archive: zip.NewWriter(io.Discard), paths: pathSet{}}
	if err := b.save(c); err != nil {
		return 0, err
	}
	var all digest
	for _, e := range b.manifest.Files {
		all.add(fmt.Appendln(nil, e.path(), e.Meta, e.digest))
	}
	return all.CRC64, nil
}
