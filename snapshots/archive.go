package snapshots

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
)

const (
	manifestName = "manifest.json"
	maxManifest  = 64 << 20
	bufferSize   = 256 << 10
)

// addFile does not compress: even the fastest deflate more than doubles the time
// that a save takes, and takes the CPU from commands.
func addFile(archive *zip.Writer, path, comment string) (io.Writer, error) {
	return archive.CreateHeader(&zip.FileHeader{Name: path, Comment: comment, Method: zip.Store})
}

// finishArchive adds the manifest, with its own checksum as its zip comment.
func finishArchive(archive *zip.Writer, m *manifest) error {
	data, err := json.Marshal(m, json.Deterministic(true))
	if err != nil {
		return fmt.Errorf("encode %s: %w", manifestName, err)
	}
	if len(data) > maxManifest {
		return fmt.Errorf("the names and metadata of the files take %d bytes; the limit is %d", len(data), maxManifest)
	}
	w, err := addFile(archive, manifestName, seal(data))
	if err != nil {
		return err
	}
	if _, err := w.Write(data); err != nil {
		return err
	}
	return archive.Close()
}

func seal(data []byte) string {
	var d digest
	d.add(data)
	return fmt.Sprintf("crc64:%d", d.CRC64)
}

// readArchive returns an archive's files by path, and its manifest, undecoded.
func readArchive(r *io.SectionReader) (map[string]*zip.File, []byte, error) {
	archive, err := zip.NewReader(r, r.Size())
	if err != nil {
		return nil, nil, err
	}
	files := map[string]*zip.File{}
	for _, file := range archive.File {
		if files[file.Name] != nil {
			return nil, nil, fmt.Errorf("two files are named %.80q", file.Name)
		}
		if file.Method != zip.Store { // A small archive could stand for any amount of data.
			return nil, nil, fmt.Errorf("%.80q is compressed", file.Name)
		}
		files[file.Name] = file
	}
	data, err := readManifest(files[manifestName])
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", manifestName, err)
	}
	delete(files, manifestName)
	return files, data, nil
}

var (
	errMissing  = errors.New("the file is missing")
	errChecksum = errors.New("the checksum does not match")
)

func readManifest(file *zip.File) ([]byte, error) {
	if file == nil {
		return nil, errMissing
	}
	r, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, maxManifest))
	if err != nil {
		return nil, err
	}
	if seal(data) != file.Comment {
		return nil, errChecksum
	}
	return data, nil
}
