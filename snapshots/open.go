package snapshots

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/internal/wire"
)

// openSnapshot opens every file of the snapshot in dir at once, so that they
// outlive their names.
func openSnapshot(fsys host.FS, dir string) (*Snapshot, error) {
	s := &Snapshot{fs: fsys, path: filepath.Join(dir, archiveName)}
	if err := s.open(); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Snapshot) open() error {
	archive, _, err := s.hold(s.path)
	if err != nil {
		return blame(s.path, err)
	}
	archived, data, err := readArchive(archive)
	if err != nil {
		return blame(s.path, err)
	}
	if err := s.decodeManifest(data); err != nil {
		return err
	}
	for n, e := range s.manifest.Files {
		file, err := s.locate(e, n, archived)
		if err != nil {
			return blame(file.location, err)
		}
		s.files = append(s.files, file)
	}
	for path := range archived {
		return blame(s.path, fmt.Errorf("%.80q is not in the manifest", path))
	}
	return nil
}

func (s *Snapshot) decodeManifest(data []byte) error {
	// The version is read alone, since a newer format may change all the rest.
	var head struct {
		Version uint64 `json:"version"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return blame(s.path, err)
	}
	if err := wire.CheckVersion("snapshot "+s.path, head.Version, formatVersion); err != nil {
		return err
	}
	if err := json.Unmarshal(data, &s.manifest, json.RejectUnknownMembers(true)); err != nil {
		return blame(s.path, err)
	}
	if err := s.manifest.check(); err != nil {
		return blame(s.path, err)
	}
	return nil
}

// locate finds the bytes of file number n, and strikes it from archived.
func (s *Snapshot) locate(e *entry, n int, archived map[string]*zip.File) (source, error) {
	file := source{entry: e, location: s.path + ": " + e.path()}
	var size int64
	switch member := archived[e.path()]; {
	case e.Linked:
		file.location = linkPath(filepath.Dir(s.path), n)
		linked, stat, err := s.hold(file.location)
		if err != nil {
			return file, err
		}
		size, file.stat = linked.Size(), stat
		file.bytes = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(linked, 0, size)), nil }
	case member != nil:
		delete(archived, e.path())
		size, file.bytes = int64(member.UncompressedSize64), member.Open
	default:
		return file, errMissing
	}
	if size != e.Size {
		return file, fmt.Errorf("it has %d bytes, and should have %d", size, e.Size)
	}
	return file, nil
}

// hold opens a file until the Snapshot is closed.
func (s *Snapshot) hold(path string) (*io.SectionReader, fs.FileInfo, error) {
	file, err := s.fs.OpenFile(path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, errMissing
	}
	if err != nil {
		return nil, nil, diskError{err}
	}
	s.held = append(s.held, file)
	stat, err := file.Stat()
	if err != nil {
		return nil, nil, diskError{err}
	}
	return io.NewSectionReader(diskReader{file}, 0, stat.Size()), stat, nil
}
