package wal

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// small makes segments roll and the cache miss after a few entries.
var small = Options{SegmentSize: 2 << 10, CacheSize: 1 << 10}

// tester is what testing and rapid have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func wantError(t tester, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func eventually(t tester, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func open(t testing.TB, d *disk, o Options) *WAL {
	t.Helper()
	w, err := Open(d, d.dir, o)
	must(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

// entry has data that depends on its index and term, so that a mix-up shows.
func entry(index, term uint64, size int) Entry {
	stamp := fmt.Appendf(nil, "%d/%d;", index, term)
	return Entry{Index: index, Term: term, Kind: uint8(index + term), Data: bytes.Repeat(stamp, size/len(stamp)+1)[:size]}
}

func entries(first uint64, count int, term uint64, size int) []Entry {
	list := make([]Entry, count)
	for i := range list {
		list[i] = entry(first+uint64(i), term, size)
	}
	return list
}

func sameEntry(a, b Entry) bool {
	return a.Index == b.Index && a.Term == b.Term && a.Kind == b.Kind && bytes.Equal(a.Data, b.Data)
}

func appendDurably(t tester, l *Log, list ...Entry) {
	t.Helper()
	must(t, l.Append(list))
	must(t, l.WaitDurable(list[len(list)-1].Index))
}

func readLog(t tester, l *Log) []Entry {
	t.Helper()
	var list []Entry
	for index, last := l.Bounds(); index != 0 && index <= last; index++ {
		e, err := l.Get(index)
		must(t, err)
		list = append(list, e)
	}
	return list
}

func wantLog(t tester, l *Log, want []Entry) {
	t.Helper()
	if got := readLog(t, l); !slices.EqualFunc(got, want, sameEntry) {
		t.Fatalf("group %s holds %s, want %s", l.group.name, describe(got), describe(want))
	}
}

func describe(list []Entry) string {
	text := "["
	for _, e := range list {
		text += fmt.Sprintf(" %d/%d:%dB", e.Index, e.Term, len(e.Data))
	}
	return text + " ]"
}

// placeOf tells where a durable entry's record lies.
func placeOf(l *Log, index uint64) place {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	return l.group.slot(index).place
}

// settle waits until the keeper has nothing to prepare or reclaim.
func settle(t tester, w *WAL) {
	t.Helper()
	must(t, w.Sync())
	eventually(t, "the keeper is done", func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.sparsest() == nil && !w.needsSpare() && w.active.end < w.active.capacity &&
			!slices.ContainsFunc(w.segments, (*segment).dead)
	})
}

// forceCopy fills segments with garbage, and a few entries that keep them alive,
// until the first entry of quiet is copied forward.
func forceCopy(t tester, quiet *Log) {
	t.Helper()
	first, _ := quiet.Bounds()
	origin := placeOf(quiet, first).segment
	busy, other := quiet.wal.Log("busy"), quiet.wal.Log("other")
	eventually(t, "the quiet group is copied forward", func() bool {
		_, last := other.Bounds()
		appendDurably(t, other, entry(last+1, 1, 800))
		churn(t, busy, 3)
		return placeOf(quiet, first).segment != origin
	})
}

// churn writes and drops count entries of 500 bytes.
func churn(t tester, l *Log, count int) {
	t.Helper()
	for range count {
		_, last := l.Bounds()
		appendDurably(t, l, entry(last+1, 1, 500))
		must(t, l.DropBefore(last+1))
	}
}

// Sync waits until all that was accepted, from any group, is durable.
func (w *WAL) Sync() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return ErrClosed
	}
	return w.await(w.queue.last)
}
