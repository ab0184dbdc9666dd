package snapshots

import (
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/troupe/troupe/internal/host"
)

// Snapshot is an open snapshot. It stays readable until Close, even if a newer
// one has replaced it, and is safe for concurrent use.
type Snapshot struct {
	fs       host.FS
	path     string // of the archive
	manifest manifest
	files    []source
	held     []host.File
	closing  sync.Once
}

// Info identifies the snapshot.
func (s *Snapshot) Info() Info { return s.manifest.info() }

// Operations names the operations that were saved, in order.
func (s *Snapshot) Operations() []string { return slices.Clone(s.manifest.Operations) }

// Load calls the Load of each operation, in order. It skips one that the
// snapshot does not hold, as when a later version of the processor added it.
// After an error, the state that was being loaded must be thrown away.
func (s *Snapshot) Load(ops ...Operation) error {
	for _, op := range ops {
		if !slices.Contains(s.manifest.Operations, op.Name) {
			continue
		}
		if op.Load == nil {
			return fmt.Errorf("snapshot operation %q has no Load", op.Name)
		}
		var r Reader
		for _, file := range s.files {
			if file.Operation == op.Name {
				r.files = append(r.files, file)
			}
		}
		if err := r.run(op.Load); err != nil {
			return fmt.Errorf("load %q: %w", op.Name, err)
		}
	}
	return nil
}

// WriteTo streams the snapshot as one archive, linked files included, for a
// [Spool] to take. It checks each file on the way, so that damage is reported
// by the node that has it.
func (s *Snapshot) WriteTo(w io.Writer) (int64, error) {
	counted := &countingWriter{out: w}
	buffered := bufio.NewWriterSize(counted, bufferSize)
	err := s.writeArchive(zip.NewWriter(buffered))
	if err == nil {
		err = buffered.Flush()
	}
	return counted.n, err
}

func (s *Snapshot) writeArchive(archive *zip.Writer) error {
	sent := s.manifest
	sent.Files = nil
	buffer := make([]byte, bufferSize)
	for _, file := range s.files {
		r, err := file.open()
		if err != nil {
			return err
		}
		w, err := addFile(archive, file.path(), "")
		if err != nil {
			return err
		}
		if _, err := io.CopyBuffer(w, r, buffer); err != nil {
			return err
		}
		sent.Files = append(sent.Files, &entry{Operation: file.Operation, Name: file.Name, Meta: file.Meta, digest: r.got})
	}
	return finishArchive(archive, &sent)
}

// Close releases the snapshot's files. Later calls do nothing.
func (s *Snapshot) Close() (err error) {
	s.closing.Do(func() {
		for _, file := range s.held {
			err = errors.Join(err, file.Close())
		}
	})
	return err
}

type countingWriter struct {
	out io.Writer
	n   int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.out.Write(p)
	w.n += int64(n)
	return n, err
}
