package snapshots

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

func linkPath(dir string, n int) string { return filepath.Join(dir, fmt.Sprintf("%d.link", n)) }

// link makes the file at path the snapshot's last file, e, and fills in its digest.
func (b *builder) link(e *entry, path string) error {
	s, target := b.draft.store, linkPath(b.draft.dir, len(b.manifest.Files)-1)
	if err := s.fence.pass(func() error { return s.fs.Link(path, target) }); err != nil {
		return err
	}
	file, err := s.fs.OpenFile(target, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	stat, err := file.Stat()
	if err != nil {
		return err
	}
	e.Linked = true
	if earlier, ok := b.linkedBefore()[e.path()]; ok && os.SameFile(earlier.stat, stat) {
		e.digest = earlier.digest
		return nil
	}
	if _, err := io.Copy(&e.digest, io.NewSectionReader(file, 0, stat.Size())); err != nil {
		return err
	}
	return file.Sync() // Its owner may not have, and the log is about to be compacted.
}

type linkedFile struct {
	stat fs.FileInfo
	digest
}

// linkedBefore returns the files that the latest snapshot links, by path. They
// keep their checksums, so a snapshot costs only what is new, and damage to an
// old file is never given a checksum of its own.
func (b *builder) linkedBefore() map[string]linkedFile {
	if b.linked != nil {
		return b.linked
	}
	b.linked = map[string]linkedFile{}
	latest, _ := b.draft.store.Latest() // Without it, every file is read.
	if latest == nil {
		return b.linked
	}
	defer latest.Close()
	for _, file := range latest.files {
		if file.Linked {
			b.linked[file.path()] = linkedFile{file.stat, file.digest}
		}
	}
	return b.linked
}
