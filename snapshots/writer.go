package snapshots

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
)

// builder is what the Writers of one snapshot share.
type builder struct {
	draft    *draft
	archive  *zip.Writer
	manifest manifest
	paths    pathSet
	linked   map[string]linkedFile // see linkedBefore
}

func (b *builder) save(c Captured) error {
	for i, name := range c.names {
		if err := b.run(name, c.saves[i]); err != nil {
			return fmt.Errorf("save %q: %w", name, err)
		}
	}
	return nil
}

func (b *builder) run(operation string, save Save) error {
	w := &Writer{builder: b, operation: operation}
	defer func() { w.err = errors.New("the Writer was used after its Save returned") }()
	err := save(w)
	return cmp.Or(err, w.err)
}

// Writer takes the files of one operation, from one goroutine at a time. Any
// error from it fails the snapshot, even if Save does not return that error.
type Writer struct {
	builder   *builder
	operation string
	current   *entry
	err       error
}

// Create starts a file, whose name is a relative path that is unique within
// the operation. The result is buffered, and valid until the next Create or
// until Save returns.
func (w *Writer) Create(name string, meta map[string]string) (io.Writer, error) {
	e, err := w.add(name, meta)
	if err != nil {
		return nil, err
	}
	out, err := addFile(w.builder.archive, e.path(), "")
	if err != nil {
		return nil, w.fail(err)
	}
	w.current = e
	return &fileWriter{owner: w, entry: e, out: out}, nil
}

// Link adds the file at path by a hard link, without copying it.
// The file must be on the store's file system and must never change again,
// though it may be removed. Only the first snapshot to link it under this
// name reads it, for its checksum.
func (w *Writer) Link(name, path string, meta map[string]string) error {
	e, err := w.add(name, meta)
	if err != nil {
		return err
	}
	if w.builder.draft == nil {
		return w.fail(errors.New("a canonical operation cannot link files"))
	}
	return w.fail(w.builder.link(e, path))
}

func (w *Writer) add(name string, meta map[string]string) (*entry, error) {
	if w.err != nil {
		return nil, w.err
	}
	e := &entry{Operation: w.operation, Name: name, Meta: maps.Clone(meta)}
	if err := w.builder.paths.add(e); err != nil {
		return nil, w.fail(err)
	}
	w.builder.manifest.Files = append(w.builder.manifest.Files, e)
	return e, nil
}

// fail remembers the first error, and returns it.
func (w *Writer) fail(err error) error {
	w.err = cmp.Or(w.err, err)
	return w.err
}

type fileWriter struct {
	owner *Writer
	entry *entry
	out   io.Writer
}

func (f *fileWriter) Write(p []byte) (int, error) {
	if f.owner.err != nil {
		return 0, f.owner.err
	}
	if f.owner.current != f.entry {
		return 0, f.owner.fail(fmt.Errorf("file %q was written after the next Create", f.entry.Name))
	}
	n, err := f.out.Write(p)
	f.entry.add(p[:n])
	return n, f.owner.fail(err)
}
