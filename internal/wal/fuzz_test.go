package wal

import (
	"bytes"
	"reflect"
	"testing"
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
		data = mendChecksums(bytes.Clone(data), in.salt)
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

func mendChecksums(data []byte, s salt) []byte {
	for offset, size := 0, frameHeaderSize; size >= recordHeaderSize && size <= len(data)-offset; {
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
