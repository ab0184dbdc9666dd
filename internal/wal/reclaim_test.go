package wal

import (
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestSegmentsStartSmallAndGrow(t *testing.T) {
	d := newDisk(t)
	w := open(t, d, Options{SegmentSize: 512 << 10})
	l := w.Log("g")
	appendDurably(t, l, entry(1, 1, 100))
	settle(t, w)
	if held := d.usage(); held > 65<<10 {
		t.Fatalf("one entry takes %d bytes of disk", held)
	}
	for _, e := range entries(2, 20, 1, 50<<10) {
		appendDurably(t, l, e)
		settle(t, w)
	}
	if got := placeOf(l, 21).segment.capacity; got != 512<<10 {
		t.Fatalf("segments grew to %d bytes", got)
	}
}

// Each turn leaves one small entry of a new quiet group among the garbage.
func TestDiskUseLevelsOffAndCopyingIsBounded(t *testing.T) {
	const segmentSize, turns, churned = 16 << 10, 120, 30
	d := newDisk(t)
	var recycled atomic.Int64
	d.hook(func(op, name string) error {
		if op == "rename" && filepath.Ext(name) == segmentSuffix {
			recycled.Add(1)
		}
		return nil
	})
	options := Options{SegmentSize: segmentSize, CacheSize: 1}
	w := open(t, d, options)
	busy, want := w.Log("busy"), entries(1, 1, 1, 200)
	var live int64
	for turn := range turns {
		quiet := w.Log(fmt.Sprint(turn))
		must(t, quiet.Append(want))
		live += quiet.BytesAfter(0)
		churn(t, busy, churned)
		settle(t, w)
		eventually(t, "disk use is within its bound", func() bool {
			return d.usage() <= 2*live+(4+maxRetired)*segmentSize*5/4
		})
	}
	const ownChanges = turns*(1+2*churned) - 1 // the first drop finds nothing to drop
	last, _ := w.tip()
	if copied := int64(last-ownChanges) * live / turns; copied == 0 || copied > turns*churned*500/2 {
		t.Errorf("%d bytes of garbage caused %d bytes of copies", turns*churned*500, copied)
	}
	if recycled.Load() == 0 {
		t.Error("no segment was recycled")
	}
	must(t, w.Close())
	w = open(t, d, options)
	for turn := range turns {
		wantLog(t, w.Log(fmt.Sprint(turn)), want)
	}
}

func TestDenseSegmentsAreNeitherCopiedNorInTheWay(t *testing.T) {
	d := newDisk(t)
	w := open(t, d, small)
	quiet := w.Log("quiet")
	appendDurably(t, quiet, entries(1, 10, 1, 500)...)
	settle(t, w)
	before := placeOf(quiet, 1)
	churn(t, w.Log("busy"), 200)
	settle(t, w)
	if placeOf(quiet, 1) != before {
		t.Error("a segment full of live entries was copied")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.segments) > 4 {
		t.Errorf("%d segments are kept", len(w.segments))
	}
}

func TestReopeningPilesUpNoSegments(t *testing.T) {
	d := newDisk(t)
	want := entries(1, 30, 1, 10)
	for _, e := range want {
		w := open(t, d, Options{})
		appendDurably(t, w.Log("g"), e)
		settle(t, w)
		must(t, w.Close())
	}
	if got := d.powerLoss(everything).segments(); len(got) > 4 {
		t.Errorf("30 small entries take the files %v", got)
	}
	wantLog(t, open(t, d, Options{}).Log("g"), want)
}

func TestASegmentStaysUntilItsDropIsDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDisk(t)
		w := open(t, d, small)
		l, want := w.Log("g"), entries(1, 5, 1, 500)
		appendDurably(t, l, want...)
		synctest.Wait()
		_, release := d.stall(t, segmentSyncs)
		must(t, l.DropBefore(6))
		w.wakeKeeper()
		synctest.Wait()
		wantLog(t, open(t, newDisk(t).restore(t, d.powerLoss(nothing)), small).Log("g"), want)

		release()
		synctest.Wait()
		if got := d.powerLoss(everything).segments(); len(got) != 1 {
			t.Fatalf("an empty log keeps the files %v", got)
		}
	})
}

func TestGetFollowsAnEntryThatMovesDuringTheRead(t *testing.T) {
	d := newDisk(t)
	w := open(t, d, Options{SegmentSize: small.SegmentSize, CacheSize: 1})
	quiet, want := w.Log("quiet"), entry(1, 1, 10)
	appendDurably(t, quiet, want)
	churn(t, w.Log("busy"), 4)
	settle(t, w)
	origin := placeOf(quiet, 1).segment

	var reads atomic.Int64
	reached, release := d.stall(t, func(op, _ string) bool { return op == "read" && reads.Add(1) == 1 })
	var got Entry
	reading := inBackground(func() (err error) { got, err = quiet.Get(1); return err })
	<-reached
	forceCopy(t, quiet)
	eventually(t, "the old segment is closed", func() bool { _, err := origin.file.Stat(); return err != nil })
	release()
	must(t, <-reading)
	if !sameEntry(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestACopyDoesNotDisplaceANewerEntry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDisk(t)
		options := Options{SegmentSize: small.SegmentSize, CacheSize: 1}
		w := open(t, d, options)
		l := w.Log("g")
		appendDurably(t, l, entry(1, 1, 3000))
		synctest.Wait()
		origin := placeOf(l, 1).segment

		reached, release := d.stall(t, segmentSyncs)
		copying := inBackground(func() error { return w.copyForward(origin, w.Err) })
		<-reached
		want := entry(1, 2, 10)
		must(t, l.Reset(want))
		_, releaseReset := d.stall(t, segmentSyncs)
		release()
		must(t, <-copying)
		if at := placeOf(l, 1); at.segment != nil {
			t.Fatalf("an entry that is not written has the place %+v", at)
		}
		releaseReset()
		must(t, w.Sync())
		wantLog(t, l, []Entry{want})
		wantLog(t, open(t, newDisk(t).restore(t, d.powerLoss(nothing)), options).Log("g"), []Entry{want})
	})
}

func TestCopyingGoesInSmallSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDisk(t)
		w := open(t, d, Options{CacheSize: 1})
		l, want := w.Log("g"), entries(1, 8, 1, copyStep/2)
		appendDurably(t, l, want...)
		synctest.Wait()
		origin := placeOf(l, 1).segment

		reached, release := d.stall(t, segmentSyncs)
		copying := inBackground(func() error { return w.copyForward(origin, w.Err) })
		<-reached
		synctest.Wait()
		if last, _ := w.tip(); last != 8+2 {
			t.Fatalf("%d copies wait for the disk at once, want 2", last-8)
		}
		release()
		must(t, <-copying)
		if placeOf(l, 8).segment == origin {
			t.Fatal("the last entry was not copied")
		}
		wantLog(t, l, want)
	})
}
