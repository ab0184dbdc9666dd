package wal

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func wantDamage(t *testing.T, d *disk, im image, names string) {
	t.Helper()
	w, err := Open(d.restore(t, im), d.dir, small)
	if err == nil {
		must(t, w.Close())
	}
	if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), names) {
		t.Fatalf("got %v, want damage that names %q", err, names)
	}
	if d.open != 0 {
		t.Fatalf("%d files are left open", d.open)
	}
}

// closedImage returns a closed WAL of count frames, and each file's used length.
func closedImage(t *testing.T, count, size int) (image, map[string]int) {
	d := newDisk(t)
	w := open(t, d, small)
	l := w.Log("g")
	for _, e := range entries(1, count, 1, size) {
		appendDurably(t, l, e)
		settle(t, w)
	}
	must(t, w.Close())
	im := d.powerLoss(everything)
	used := map[string]int{manifestName: len(im[manifestName])}
	for _, s := range w.segments {
		used[filepath.Base(s.path)] = int(s.end)
	}
	return im, used
}

func TestAFlippedBitInAnyByteIsDamage(t *testing.T) {
	im, used := closedImage(t, 3, 20)
	d := newDisk(t)
	for name, length := range used {
		for offset := range length {
			flipped := im.clone()
			flipped[name][offset] ^= 1 << (offset % 8)
			wantDamage(t, d, flipped, name+" at offset ")
		}
	}
}

func TestAMissingOrShortFileIsDamage(t *testing.T) {
	im, used := closedImage(t, 10, 600)
	if len(im.segments()) < 3 {
		t.Fatalf("want a first, a middle and a last segment, got %v", im.segments())
	}
	d := newDisk(t)
	for name := range im {
		missing := im.clone()
		delete(missing, name)
		wantDamage(t, d, missing, name)
		for _, length := range []int{0, segmentHeaderSize, used[name] - 1, len(im[name]) - 1} {
			short := im.clone()
			short[name] = short[name][:length]
			wantDamage(t, d, short, name)
		}
	}
}

func TestAFileFromElsewhereIsDamage(t *testing.T) {
	im, _ := closedImage(t, 10, 600)
	other, _ := closedImage(t, 1, 600)
	for _, name := range []string{im.segments()[0], manifestName} {
		mixed := im.clone()
		mixed[name] = other[name]
		wantDamage(t, newDisk(t), mixed, name)
	}
}

func TestALaterFrameProvesDamageWithoutASeal(t *testing.T) {
	d := newDisk(t)
	w := open(t, d, small)
	l := w.Log("g")
	appendDurably(t, l, entry(1, 1, 1100))
	settle(t, w)
	d.stall(t, manifests)
	appendDurably(t, l, entry(2, 1, 100))
	for i, size := range []int{1000, 100} { // the second starts a segment
		index := uint64(3 + i)
		appendDurably(t, l, entry(index, 1, size))
		im, at := d.powerLoss(nothing), placeOf(l, index-1)
		name := filepath.Base(at.segment.path)
		clear(im[name][at.offset-frameHeaderSize : at.offset+at.size])
		wantDamage(t, newDisk(t), im, fmt.Sprint(name, " at offset ", at.offset-frameHeaderSize))
	}
	if placeOf(l, 2).segment != placeOf(l, 3).segment || placeOf(l, 3).segment == placeOf(l, 4).segment {
		t.Fatal("want one later frame in the same segment, and one in the next")
	}

	// Nothing says that the last frame was durable, so it counts as torn.
	im, at := d.powerLoss(nothing), placeOf(l, 4)
	im[filepath.Base(at.segment.path)][at.offset] ^= 1
	if got := readLog(t, open(t, newDisk(t).restore(t, im), small).Log("g")); len(got) != 3 {
		t.Fatalf("recovered %s, want three entries", describe(got))
	}
}

func TestAnIdleLogIsSealed(t *testing.T) {
	d := newDisk(t)
	w := open(t, d, Options{})
	l := w.Log("g")
	for index := uint64(1); index <= 2; index++ {
		appendDurably(t, l, entry(index, 1, 10))
		eventually(t, "the log is sealed", func() bool { _, sealed := w.tip(); return sealed })
		im := d.powerLoss(nothing)
		name := im.segments()[0]
		clear(im[name][placeOf(l, index).offset-frameHeaderSize:])
		wantDamage(t, newDisk(t), im, name)
	}
}

func TestDamageWhileOpenIsNeitherServedNorCopied(t *testing.T) {
	d := newDisk(t)
	w := open(t, d, Options{SegmentSize: small.SegmentSize, CacheSize: 1})
	l := w.Log("quiet")
	appendDurably(t, l, entry(1, 1, 10))
	at := placeOf(l, 1)
	file, err := os.OpenFile(at.segment.path, os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteAt([]byte("?"), at.offset+at.size-1)
	must(t, errors.Join(err, file.Close()))

	_, err = l.Get(1)
	wantError(t, err, ErrDamaged)

	busy, other := w.Log("busy"), w.Log("other")
	index := uint64(0)
	eventually(t, "reclaim meets the damage", func() bool {
		index++
		return errors.Join(other.Append(entries(index, 1, 1, 100)), busy.Reset(entry(1, 1, 2000)), w.Sync()) != nil
	})
	wantError(t, w.Err(), ErrDamaged)
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	im, _ := closedImage(t, 1, 10)
	for name, length := range map[string]int{manifestName: len(im[manifestName]), im.segments()[0]: segmentHeaderSize} {
		newer := im.clone()
		envelope := newer[name][:length]
		le.PutUint32(envelope[magicSize:], formatVersion+1)
		le.PutUint32(envelope[length-checksumSize:], crc32.Checksum(envelope[:length-checksumSize], castagnoli))
		d := newDisk(t).restore(t, newer)
		_, err := Open(d, d.dir, small)
		if err == nil || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), name+" has format version 2") {
			t.Errorf("%s: got %v, want the version refused", name, err)
		}
	}
}
