package wal

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/troupe/troupe/internal/host"
)

const (
	segmentMagic      = "TROUPEWS"
	segmentHeaderSize = envelopeSize + 8 // around the salt

	// fillStep bounds the zeros that a round's fsync may have to queue behind.
	fillStep = 1 << 20
)

// segmentInfo is what the manifest says of a segment. The WAL's mutex guards
// end and finished; the rest never changes.
type segmentInfo struct {
	id       uint64
	salt     salt
	capacity int64 // allocated before the first frame, so the file is never shorter
	end      int64 // the frames below it are durable
	finished bool  // end is final, and the bytes above it mean nothing
}

// segment is an open file of frames.
type segment struct {
	segmentInfo
	path       string
	file       host.File
	openedSize int64
	live       int64 // the size of the records that slots point to; under the WAL's mutex
}

// size is what the file takes on disk.
func (s *segment) size() int64 { return max(s.openedSize, s.end) }

func (s *segment) density() float64 { return float64(s.live) / float64(s.size()) }

// dead is final: no entry is ever placed in a finished segment.
func (s *segment) dead() bool { return s.finished && s.live == 0 }

// createSegment durably makes an empty segment, out of the file of the segment
// recycled unless that is 0.
func (d directory) createSegment(id uint64, capacity int64, recycled uint64) (*segment, error) {
	var random [8]byte
	rand.Read(random[:])
	info := segmentInfo{id: id, salt: salt(le.Uint64(random[:])), capacity: capacity, end: segmentHeaderSize}
	if recycled != 0 {
		if err := d.fs.Rename(d.segmentPath(recycled), d.segmentPath(id)); err != nil {
			return nil, err
		}
	}
	s, err := d.openSegment(info, os.O_CREATE)
	if err != nil {
		return nil, err
	}
	if err = s.format(); err == nil {
		err = d.fs.SyncDir(d.path)
	}
	if err != nil {
		// If the disk is full, this file holds the space that the next Open needs.
		return nil, errors.Join(err, s.file.Close(), d.fs.RemoveAll(s.path))
	}
	return s, nil
}

// format writes the header, and zeros up to the capacity: an fsync within
// blocks that were written before need not touch the file system's journal.
func (s *segment) format() error {
	zeros := make([]byte, min(fillStep, max(0, s.capacity-s.openedSize)))
	for s.openedSize < s.capacity {
		step := zeros[:min(fillStep, s.capacity-s.openedSize)]
		if _, err := s.file.WriteAt(step, s.openedSize); err != nil {
			return err
		}
		if s.openedSize += int64(len(step)); s.openedSize < s.capacity {
			if err := s.file.Sync(); err != nil {
				return err
			}
		}
	}
	return writeDurably(s.file, wrap(segmentMagic, le.AppendUint64(nil, uint64(s.salt))), 0)
}

func (d directory) openSegment(info segmentInfo, flag int) (*segment, error) {
	path := d.segmentPath(info.id)
	file, size, err := d.open(path, os.O_RDWR|flag)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damage(path, 0, "the file is missing")
	}
	if err != nil {
		return nil, err
	}
	return &segment{segmentInfo: info, path: path, file: file, openedSize: size}, nil
}

// readAll reads all that may hold frames, into buf if that is large enough.
func (s *segment) readAll(buf []byte) ([]byte, error) {
	size := s.openedSize
	if s.finished {
		size = s.end
	}
	if int64(cap(buf)) < size {
		buf = make([]byte, size)
	}
	return buf[:size], s.readAt(buf[:size], 0)
}

func (s *segment) readAt(buf []byte, offset int64) error {
	n, err := s.file.ReadAt(buf, offset)
	switch {
	case n == len(buf):
		return nil
	case errors.Is(err, io.EOF):
		return damage(s.path, offset+int64(n), "the file is cut short")
	}
	return err
}

// checkHeader verifies that data is this segment's, and in a known format.
func (s *segment) checkHeader(data []byte) error {
	body, err := unwrap(s.path, segmentMagic, data[:segmentHeaderSize])
	if err == nil && salt(le.Uint64(body)) != s.salt {
		return damage(s.path, 0, "this is not the file that the manifest lists")
	}
	return err
}

func closeSegments(segments []*segment) error {
	var err error
	for _, s := range segments {
		err = errors.Join(err, s.file.Close())
	}
	return err
}

// place is where an entry's record lies.
type place struct {
	segment      *segment
	offset, size int64
}

func (p place) read() (Entry, error) {
	buf := make([]byte, p.size)
	if err := p.segment.readAt(buf, p.offset); err != nil {
		return Entry{}, err
	}
	r, ok := decodeRecord(buf, p.segment.salt, p.offset)
	if !ok {
		return Entry{}, damage(p.segment.path, p.offset, "bad record")
	}
	return r.Entry, nil
}
