package wal

import (
	"errors"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/internal/wire"
)

const (
	formatVersion = 1
	segmentSuffix = ".wal"

	// The manifest and each segment's header are in an envelope that all
	// versions share, so that a newer version is told from a flipped bit.
	//
	//	magic:8 version:4 body checksum:4
	magicSize    = 8
	bodyOffset   = magicSize + 4
	envelopeSize = bodyOffset + checksumSize
)

// directory is where a WAL's files are.
type directory struct {
	fs   host.FS
	path string
}

func (d directory) segmentPath(id uint64) string {
	return filepath.Join(d.path, fmt.Sprintf("%016x%s", id, segmentSuffix))
}

// segmentIDs lists the segment files that are present.
func (d directory) segmentIDs() ([]uint64, error) {
	files, err := d.fs.ReadDir(d.path)
	var ids []uint64
	for _, file := range files {
		digits, isSegment := strings.CutSuffix(file.Name(), segmentSuffix)
		if id, err := strconv.ParseUint(digits, 16, 64); isSegment && err == nil {
			ids = append(ids, id)
		}
	}
	return ids, err
}

func (d directory) open(path string, flag int) (file host.File, size int64, err error) {
	if file, err = d.fs.OpenFile(path, flag); err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

func writeDurably(file host.File, data []byte, offset int64) error {
	if _, err := file.WriteAt(data, offset); err != nil {
		return err
	}
	return file.Sync()
}

func wrap(magic string, body []byte) []byte {
	data := append(le.AppendUint32([]byte(magic), formatVersion), body...)
	return le.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

func unwrap(path, magic string, data []byte) (body []byte, err error) {
	end := len(data) - checksumSize
	if end < bodyOffset || string(data[:magicSize]) != magic || le.Uint32(data[end:]) != crc32.Checksum(data[:end], castagnoli) {
		return nil, damage(path, 0, "bad checksum")
	}
	return data[bodyOffset:end], wire.CheckVersion(path, uint64(le.Uint32(data[magicSize:])), formatVersion)
}

func damage(path string, offset int64, what string) error {
	return fmt.Errorf("%w: %s at offset %d: %s", ErrDamaged, path, offset, what)
}
