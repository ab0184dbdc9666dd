package configzip

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
)

// Read returns a zip's configs, placed in a namespace, each valid and with a key of
// its own. It returns all or none: its error is Invalid or TooLarge, and names the file.
func Read(r io.ReaderAt, size int64, namespace string) ([]config.Document, error) {
	documents, err := read(r, size, namespace)
	if err != nil {
		return nil, processors.AsError(err, processors.Invalid)
	}
	return documents, nil
}

func read(r io.ReaderAt, size int64, namespace string) ([]config.Document, error) {
	if err := checkSize("the zip", uint64(size), MaxZip); err != nil {
		return nil, err
	}
	files, err := openFolder(r, size)
	if err != nil {
		return nil, err
	}
	documents, err := list(files)
	if err != nil {
		return nil, err
	}
	if err := weigh(documents, files); err != nil {
		return nil, err
	}
	for n := range documents {
		d := &documents[n]
		d.Namespace = namespace
		d.Key = d.WithDefaults()
		if err := fill(d, files); err != nil {
			return nil, err
		}
	}
	if left := files.paths(); len(left) > 0 {
		return nil, fmt.Errorf("the file %.200q is not listed in %s: list it, or remove it", left[0], metadataFile)
	}
	if len(documents) == 0 {
		return nil, errors.New("the zip has no configs")
	}
	return documents, nil
}

// list returns the documents that the folder should hold, without their content.
func list(files folder) ([]config.Document, error) {
	if files[metadataFile] == nil {
		return listLegacy(files)
	}
	data, err := files.take(metadataFile, MaxMetadata)
	if err != nil {
		return nil, err
	}
	documents, err := parseMetadata(data, len(files))
	if err != nil {
		return nil, fmt.Errorf("%s: %s", metadataFile, strings.Join(strings.Fields(err.Error()), " ")) // On one line.
	}
	return documents, nil
}

func listLegacy(files folder) (documents []config.Document, err error) {
	var data []byte
	if files[legacyFile] != nil {
		if data, err = files.take(legacyFile, MaxMetadata); err != nil {
			return nil, err
		}
	}
	return parseLegacy(data, files.paths())
}

// weigh refuses a bomb by the sizes that its files claim, before any is unpacked.
func weigh(documents []config.Document, files folder) error {
	var total tally
	for _, d := range documents {
		if file := files[pathOf(d.Key)]; file != nil {
			if err := total.add(min(file.UncompressedSize64, config.MaxContent)); err != nil {
				return err
			}
		}
	}
	return nil
}

func fill(d *config.Document, files folder) error {
	name := pathOf(d.Key)
	if files[name] == nil {
		return fmt.Errorf("%s lists %.200q more than once, or the zip has no such file", metadataFile, name)
	}
	content, err := files.take(name, config.MaxContent)
	if err != nil {
		return err
	}
	d.Content = config.Content(content)
	if err := d.Validate(); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
