package configzip

import (
	"archive/zip"
	"cmp"
	"io"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/troupe/troupe/processors/config"
)

// Writer packs the configs of one namespace as they come.
type Writer struct {
	archive  *zip.Writer
	modified time.Time
	metadata []byte
	total    tally
}

// NewWriter starts a zip whose files bear the time given.
func NewWriter(w io.Writer, modified time.Time) *Writer {
	return &Writer{archive: zip.NewWriter(w), modified: modified, metadata: []byte("metadata:\n")}
}

// Add packs a config. Its namespace is not kept.
func (w *Writer) Add(d config.Document) error {
	if err := w.total.add(uint64(len(d.Content))); err != nil {
		return err
	}
	d.Key = d.WithDefaults()
	// One at a time: the YAML library keeps kilobytes for each item of a document.
	text, err := yaml.Marshal([]item{itemOf(d)})
	w.metadata = append(w.metadata, text...)
	if err := cmp.Or(err, checkSize(metadataFile, uint64(len(w.metadata)), MaxMetadata)); err != nil {
		return err
	}
	return w.pack(pathOf(d.Key), []byte(d.Content))
}

// Close ends the zip with its metadata. It does not close the underlying writer.
func (w *Writer) Close() error {
	if err := w.pack(metadataFile, w.metadata); err != nil {
		return err
	}
	return w.archive.Close()
}

func (w *Writer) pack(name string, data []byte) error {
	file, err := w.archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: w.modified})
	if err == nil {
		_, err = file.Write(data)
	}
	return err
}
