package snapshots

import (
	"io"
	"io/fs"
)

// source is a manifest's entry and the way to its bytes.
type source struct {
	*entry
	// location names the file in errors.
	location string
	stat     fs.FileInfo // of a linked file
	bytes    func() (io.ReadCloser, error)
}

// open returns a reader that needs no closing: the Snapshot owns the descriptors.
func (s source) open() (*checkedReader, error) {
	r, err := s.bytes()
	if err != nil {
		return nil, blame(s.location, err)
	}
	return &checkedReader{source: r, name: s.location, want: s.entry}, nil
}

// verify reads each file, and checks its checksum.
func verify(files []source) error {
	for _, file := range files {
		r, err := file.open()
		if err != nil {
			return err
		}
		if err := r.finish(); err != nil {
			return err
		}
	}
	return nil
}
