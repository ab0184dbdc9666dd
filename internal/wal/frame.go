package wal

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
)

// A round is written as one frame: a header, and a record for each change.
//
//	frame:  checksum:4 salt:8 offset:8 first:8 length:8 record...
//	record: checksum:4 length:4 op:1 kind:1 index:8 term:8 nameLength:2 name data
const (
	checksumSize     = 4
	frameHeaderSize  = 36
	recordHeaderSize = 28

	maxNameSize = math.MaxUint16
	maxDataSize = 1 << 30
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// op is what a change does.
type op uint8

const (
	opAppend op = iota + 1
	opReset
	opCopy // gives a live entry a new place
	opDropFrom
	opDropBefore
)

func (o op) holdsEntry() bool { return o == opAppend || o == opReset || o == opCopy }

// salt is a random number drawn for each use of a segment file. It marks frames
// and seeds checksums, so that neither a recycled file's old contents nor
// users' data, whose authors never see it, can pass for a record.
type salt uint64

// checksum covers a frame header or a record, from after its checksum field.
// It holds at one offset only.
func (s salt) checksum(b []byte, offset int64) uint32 {
	return crc32.Update(uint32(s)^uint32(offset), castagnoli, b[checksumSize:])
}

// encode returns the round's frame, in buf if that is large enough.
func (r *round) encode(buf []byte) []byte {
	length := int64(frameHeaderSize)
	for _, c := range r.changes {
		length += c.size()
	}
	salt := r.segment.salt
	buf = slices.Grow(buf[:0], int(length))[:checksumSize]
	buf = le.AppendUint64(buf, uint64(salt))
	buf = le.AppendUint64(buf, uint64(r.offset))
	buf = le.AppendUint64(buf, r.first)
	buf = le.AppendUint64(buf, uint64(length))
	le.PutUint32(buf, salt.checksum(buf, r.offset))
	for _, c := range r.changes {
		start := len(buf)
		buf = le.AppendUint32(buf[:start+checksumSize], uint32(c.size()))
		buf = append(buf, byte(c.op), c.Kind)
		buf = le.AppendUint64(buf, c.Index)
		buf = le.AppendUint64(buf, c.Term)
		buf = le.AppendUint16(buf, uint16(len(c.group.name)))
		buf = append(append(buf, c.group.name...), c.Data...)
		le.PutUint32(buf[start:], salt.checksum(buf[start:], r.offset+int64(start)))
	}
	return buf
}

// frame is a valid header in a segment's bytes. Its records may yet be bad.
type frame struct {
	segment []byte
	salt    salt
	offset  int64  // all below it was durable when the frame was written
	first   uint64 // the number of its first change
	length  int64  // with the header
}

func (f frame) end() int64 { return f.offset + f.length }

// decodeFrame reads the header at offset in a whole segment.
func decodeFrame(segment []byte, s salt, offset int64) (frame, bool) {
	if offset+frameHeaderSize > int64(len(segment)) {
		return frame{}, false
	}
	b := segment[offset:][:frameHeaderSize]
	f := frame{segment, salt(le.Uint64(b[4:])), int64(le.Uint64(b[12:])), le.Uint64(b[20:]), int64(le.Uint64(b[28:]))}
	return f, le.Uint32(b) == s.checksum(b, offset) && f.salt == s && f.offset == offset &&
		f.length > frameHeaderSize && f.length <= math.MaxInt64-offset
}

// frameAbove reports whether a valid frame header starts anywhere above offset.
func frameAbove(segment []byte, s salt, offset int64) bool {
	mark := le.AppendUint64(nil, uint64(s))
	for offset++; offset+frameHeaderSize <= int64(len(segment)); offset++ {
		skip := bytes.Index(segment[offset+checksumSize:], mark)
		if skip < 0 {
			break
		}
		offset += int64(skip)
		if _, ok := decodeFrame(segment, s, offset); ok {
			return true
		}
	}
	return false
}

// records appends the frame's records to list, and reports whether all are valid.
func (f frame) records(list []record) ([]record, bool) {
	if f.end() > int64(len(f.segment)) {
		return list, false
	}
	for offset := f.offset + frameHeaderSize; offset < f.end(); {
		r, ok := decodeRecord(f.segment[offset:f.end()], f.salt, offset)
		if !ok {
			return list, false
		}
		list = append(list, r)
		offset += r.size
	}
	return list, true
}

// record is a change as read from a segment. It aliases the bytes that were read.
type record struct {
	Entry
	op           op
	group        []byte
	offset, size int64
}

// decodeRecord reads the record at the start of b, which was found at offset.
func decodeRecord(b []byte, s salt, offset int64) (record, bool) {
	if len(b) < recordHeaderSize {
		return record{}, false
	}
	size, nameEnd := int64(le.Uint32(b[4:])), recordHeaderSize+int64(le.Uint16(b[26:]))
	if size < nameEnd || size > int64(len(b)) || le.Uint32(b) != s.checksum(b[:size], offset) {
		return record{}, false
	}
	return record{
		Entry:  Entry{Kind: b[9], Index: le.Uint64(b[10:]), Term: le.Uint64(b[18:]), Data: b[nameEnd:size:size]},
		op:     op(b[8]),
		group:  b[recordHeaderSize:nameEnd],
		offset: offset,
		size:   size,
	}, true
}
