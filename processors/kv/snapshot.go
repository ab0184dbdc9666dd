package kv

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/snapshots"
)

// The snapshot is one file. It starts with three unsigned varints: the format,
// the highest version and the number of items. Each item is three more (its
// version and the lengths of its key and value), then the key and the value.
const (
	snapshotFile   = "items"
	snapshotFormat = 1
	bufferSize     = 64 << 10
)

func (s *store) capture() (snapshots.Save, error) {
	return frozenStore{s.items.Freeze(), s.items.Len(), s.version}.save, nil
}

type frozenStore struct {
	items   iter.Seq2[string, stored]
	count   int
	version uint64
}

func (s frozenStore) save(w *snapshots.Writer) error {
	file, err := w.Create(snapshotFile, nil)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, bufferSize)
	record := appendNumbers(nil, snapshotFormat, s.version, uint64(s.count))
	_, _ = out.Write(record) // Flush reports the first error.
	for key, item := range s.items {
		record = appendNumbers(record[:0], item.version, uint64(len(key)), uint64(len(item.value)))
		record = append(append(record, key...), item.value...)
		if _, err := out.Write(record); err != nil {
			return err
		}
	}
	return out.Flush()
}

func (s *store) load(r *snapshots.Reader) error {
	file, err := r.Open(snapshotFile)
	if err != nil {
		return err
	}
	defer file.Close()
	in := bufio.NewReaderSize(file, bufferSize)
	var format, count uint64
	if err := readNumbers(in, &format); err != nil {
		return err
	}
	if format != snapshotFormat {
		return fmt.Errorf("the kv snapshot has format version %d, and this binary knows only %d: run a newer Troupe", format, snapshotFormat)
	}
	if err := readNumbers(in, &s.version, &count); err != nil {
		return err
	}
	for n := range count {
		item, err := readItem(in)
		if err != nil {
			return fmt.Errorf("item %d of %d: %w", n+1, count, err)
		}
		s.items.Set(item.Key, stored{item.Value, item.Version})
	}
	if _, err := in.ReadByte(); err == nil {
		return errors.New("bytes follow the last item")
	}
	return nil
}

func readItem(in *bufio.Reader) (Item, error) {
	var version, keyLength, valueLength uint64
	if err := readNumbers(in, &version, &keyLength, &valueLength); err != nil {
		return Item{}, err
	}
	if max(keyLength, valueLength) > processors.MaxPayload {
		return Item{}, errors.New("it is larger than any payload")
	}
	key, value := make([]byte, keyLength), make([]byte, valueLength)
	if _, err := io.ReadFull(in, key); err != nil {
		return Item{}, err
	}
	_, err := io.ReadFull(in, value)
	return Item{Key: string(key), Value: value, Version: version}, err
}

func appendNumbers(record []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		record = binary.AppendUvarint(record, n)
	}
	return record
}

func readNumbers(in *bufio.Reader, numbers ...*uint64) (err error) {
	for _, n := range numbers {
		if *n, err = binary.ReadUvarint(in); err != nil {
			return err
		}
	}
	return nil
}
