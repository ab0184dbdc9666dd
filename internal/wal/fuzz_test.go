package wal

import (
	"bytes"
	"errors"
	"hash/crc32"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/troupe/troupe/internal/fuzztest"
)

// FuzzFrame also mends the checksums, so that bad fields get past them.
func FuzzFrame(f *testing.F) {
	in := &segment{segmentInfo: segmentInfo{salt: 7}}
	g := &group{name: "g"}
	seed := round{segment: in, first: 1, changes: []change{
		{op: opAppend, group: g, Entry: entry(4, 1, 9)},
		{op: opCopy, group: g, Entry: entry(4, 1, 9)},
		{op: opDropBefore, group: g, Entry: Entry{Index: 5}},
		{op: opReset, group: g, Entry: entry(9, 2, 0)},
	}}
	f.Add(seed.encode(nil))
	f.Add(make([]byte, 100))
	f.Fuzz(func(t *testing.T, data []byte) {
		defer fuzztest.Bounded(t, len(data))()
		data = mendChecksums(bytes.Clone(data), in.salt, 0)
		decoded, ok := decodeFrame(data, in.salt, 0)
		if found := frameAbove(data, in.salt, -1); ok && !found {
			t.Fatal("the search misses a valid frame")
		}
		var records []record
		if ok {
			records, ok = decoded.records(nil)
		}
		if !ok {
			return
		}
		again := round{segment: in, first: decoded.first}
		w, s := &WAL{groups: map[string]*group{}}, &segment{}
		for _, r := range records {
			again.changes = append(again.changes, change{op: r.op, group: &group{name: string(r.group)}, Entry: r.Entry})
			w.replay(s, r, w.durable+1)
		}
		if !bytes.Equal(again.encode(nil), data[:decoded.length]) {
			t.Fatal("the frame does not encode to the bytes that it came from")
		}
		must(t, w.completeIndex())
		for _, g := range w.groups {
			s.live -= g.bytesAfter(0)
		}
		if s.live != 0 {
			t.Fatalf("the live bytes are off by %d", s.live)
		}
	})
}

// mendChecksums takes all from offset on for one frame.
func mendChecksums(data []byte, s salt, offset int) []byte {
	for size := frameHeaderSize; size >= recordHeaderSize && size <= len(data)-offset; {
		le.PutUint32(data[offset:], s.checksum(data[offset:][:size], int64(offset)))
		if offset += size; len(data)-offset < recordHeaderSize {
			break
		}
		size = int(le.Uint32(data[offset+checksumSize:]))
	}
	return data
}

func FuzzManifest(f *testing.F) {
	f.Add(manifest{}.encode())
	f.Add(manifest{
		checkpoint: 9, lastSegment: 3,
		segments: []segmentInfo{{id: 3, salt: 7, capacity: 1024, end: 100, finished: true}},
		groups:   []groupInfo{{"g", 4, 2}},
	}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		defer fuzztest.Bounded(t, len(data))()
		if body, err := unwrap("fuzz", manifestMagic, data); err == nil && !bytes.Equal(wrap(manifestMagic, body), data) {
			t.Fatal("the envelope does not encode to the bytes that it came from")
		}
		if m, ok := decodeManifest(data); ok {
			if again, ok := decodeManifest(m.encode()); !ok || !reflect.DeepEqual(again, m) {
				t.Fatalf("%+v came back as %+v", m, again)
			}
		}
	})
}

// FuzzOpen recovers from a manifest's body and one segment, with their checksums mended.
func FuzzOpen(f *testing.F) {
	in, g := &segment{segmentInfo: segmentInfo{id: 1, salt: 7, end: segmentHeaderSize}}, &group{name: "g"}
	header := wrap(segmentMagic, le.AppendUint64(nil, uint64(in.salt)))
	first := round{segment: in, offset: segmentHeaderSize, first: 1, changes: []change{
		{op: opAppend, group: g, Entry: entry(4, 1, 9)},
		{op: opAppend, group: g, Entry: entry(5, 1, 9)},
		{op: opDropBefore, group: g, Entry: Entry{Index: 5}},
	}}
	frame := first.encode(nil)
	f.Add(manifest{lastSegment: 1, segments: []segmentInfo{in.segmentInfo}}.encode(), header, frame)
	in.end += int64(len(frame))
	f.Add(manifest{checkpoint: 3, lastSegment: 1, segments: []segmentInfo{in.segmentInfo}, groups: []groupInfo{{"g", 5, 1}}}.encode(), header, frame)
	d := newDisk(f)
	f.Fuzz(func(t *testing.T, body, header, frame []byte) {
		file := append(bytes.Clone(header), frame...)
		if len(header) >= envelopeSize {
			le.PutUint32(file[len(header)-checksumSize:], crc32.Checksum(header[:len(header)-checksumSize], castagnoli))
		}
		d.restore(t, image{manifestName: wrap(manifestMagic, body), filepath.Base(directory{}.segmentPath(1)): mendChecksums(file, in.salt, len(header))})
		defer fuzztest.Bounded(t, len(body)+len(file))()
		w, err := Open(d, d.dir, small)
		if errors.Is(err, ErrDamaged) || err != nil && strings.Contains(err.Error(), "format version") {
			return
		}
		must(t, err)
		held := readLog(t, w.Log("g"))
		must(t, w.Close())
		wantLog(t, open(t, d, small).Log("g"), held)
	})
}
