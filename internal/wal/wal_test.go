package wal

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/troupe/troupe/internal/host"
)

func TestEntriesOfAnySizeSurviveOnTheRealFileSystem(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data", "wal")
	var want []Entry
	for i, size := range []int{0, 1, 3 << 20, 100} {
		w, err := Open(host.OS{}, dir, Options{SegmentSize: 1 << 20})
		must(t, err)
		l := w.Log("g")
		wantLog(t, l, want)
		want = append(want, entry(uint64(5+i), 1, size))
		must(t, l.Append(want[i:]))
		must(t, w.Close())
	}
}

func TestBadInputChangesNothing(t *testing.T) {
	d := newDisk(t)
	if _, err := Open(d, d.dir, Options{CacheSize: -1}); err == nil {
		t.Error("a negative size was accepted")
	}
	w := open(t, d, small)
	l, want := w.Log("g"), entries(4, 2, 1, 10)
	must(t, l.Append(want))
	for cause, err := range map[string]error{
		"entry 7 does not follow entry 5": l.Append(entries(7, 1, 1, 0)),
		"entry 5 does not follow entry 5": l.Append(entries(5, 1, 1, 0)),
		"entry 8 does not follow entry 6": l.Append([]Entry{{Index: 6}, {Index: 8}}),
		"must be above 0":                 l.Reset(Entry{}),
		"index must be above 0":           w.Log("empty").Append([]Entry{{Index: math.MaxUint64}, {}}),
		"group name of 65536 bytes":       w.Log(strings.Repeat("n", maxNameSize+1)).Append(want),
	} {
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	wantLog(t, l, want)
}

func inBackground(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

// wantWaiting needs a synctest bubble.
func wantWaiting(t *testing.T, calls ...<-chan error) {
	t.Helper()
	synctest.Wait()
	for i, result := range calls {
		if len(result) > 0 {
			t.Fatalf("call %d returned %v, but should wait", i, <-result)
		}
	}
}

func TestOnlyTheWaitsWaitForAStuckDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDisk(t)
		w := open(t, d, Options{CacheSize: 1})
		l, idle := w.Log("g"), w.Log("idle")
		appendDurably(t, l, entries(1, 2, 1, 10)...)
		appendDurably(t, idle, entry(1, 1, 10))

		reached, release := d.stall(t, func(string, string) bool { return true })
		must(t, l.DropFrom(2))
		<-reached
		time.Sleep(time.Minute) // of the bubble's clock
		must(t, l.Append(entries(2, 2, 2, 10)))
		must(t, w.Log("other").Reset(entry(9, 1, 10)))
		if got := w.Stalled(); got != time.Minute {
			t.Fatalf("stalled for %v, want a minute", got)
		}
		must(t, l.WaitDurable(1))
		must(t, idle.WaitDurable(99))
		must(t, idle.Sync())
		must(t, l.DropBefore(2))
		wantLog(t, l, entries(2, 2, 2, 10))

		// Index 2 was durable once, but not the entry that it holds now.
		waits := []<-chan error{inBackground(func() error { return l.WaitDurable(2) }), inBackground(l.Sync), inBackground(w.Sync)}
		wantWaiting(t, waits...)
		release()
		for _, result := range waits {
			must(t, <-result)
		}
		if got := w.Stalled(); got != 0 {
			t.Fatalf("stalled for %v with nothing waiting", got)
		}
	})
}

func TestOneWriteAndOneSyncServeAllWhoWaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDisk(t)
		w := open(t, d, Options{})
		reached, release := d.stall(t, segmentSyncs)
		must(t, w.Log("first").Append(entries(1, 1, 1, 10)))
		<-reached
		for i := range 100 {
			must(t, w.Log(fmt.Sprint(i)).Append(entries(1, 1, 1, 10)))
		}
		var ops []string
		d.hook(func(op, _ string) error { ops = append(ops, op); return nil })
		start := time.Now()
		release()
		must(t, w.Sync())
		if got := fmt.Sprint(ops); got != "[write sync]" || time.Since(start) != 0 {
			t.Fatalf("100 groups took %s and %v of timers", got, time.Since(start))
		}
	})
}

func wantRefusals(t *testing.T, l *Log, want error) {
	t.Helper()
	for _, err := range []error{l.Append(entries(2, 1, 1, 0)), l.Reset(entry(1, 1, 0)), l.DropFrom(1), l.DropBefore(2), l.Sync()} {
		wantError(t, err, want)
	}
}

func wantClosed(t *testing.T, l *Log) {
	t.Helper()
	wantRefusals(t, l, ErrClosed)
	wantError(t, l.WaitDurable(1), ErrClosed)
	_, err := l.Get(1)
	wantError(t, err, ErrClosed)
	_, last := l.Bounds()
	if _, ok := l.Term(1); ok || last != 0 || l.BytesAfter(0) != 0 {
		t.Fatal("a closed handle still sees entries")
	}
}

func TestFencing(t *testing.T) {
	for name, fence := range map[string]func(*WAL, *Log){
		"by Close":        func(_ *WAL, l *Log) { l.Close() },
		"by a new handle": func(w *WAL, _ *Log) { w.Log("g") },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := newDisk(t)
				w := open(t, d, small)
				_, release := d.stall(t, segmentSyncs)
				old, want := w.Log("g"), entries(1, 1, 1, 10)
				must(t, old.Append(want))
				waiting, syncing := inBackground(func() error { return old.WaitDurable(1) }), inBackground(old.Sync)
				wantWaiting(t, waiting, syncing)

				fence(w, old)
				wantError(t, <-waiting, ErrClosed)
				wantError(t, <-syncing, ErrClosed)
				wantClosed(t, old)

				l := w.Log("g")
				old.Close()
				wantLog(t, l, want)
				syncing = inBackground(l.Sync)
				wantWaiting(t, syncing)
				release()
				must(t, <-syncing)
			})
		})
	}
}

func TestCloseFlushesAndLeavesNothingOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDisk(t)
		w := open(t, d, small)
		reached, release := d.stall(t, segmentSyncs)
		l, want := w.Log("g"), entries(1, 2, 1, 10)
		must(t, l.Append(want[:1]))
		<-reached
		must(t, l.Append(want[1:]))
		syncing := inBackground(l.Sync)
		wantWaiting(t, syncing)
		closing := inBackground(w.Close)
		wantWaiting(t, syncing, closing)
		release()
		must(t, errors.Join(<-syncing, <-closing, w.Close()))

		wantClosed(t, l)
		wantClosed(t, w.Log("g"))
		wantError(t, w.Sync(), ErrClosed)
		if d.open != 0 {
			t.Fatalf("%d files are left open", d.open)
		}
		wantLog(t, open(t, d.restore(t, d.powerLoss(nothing)), small).Log("g"), want)
	})
}

func TestADiskErrorIsFinalUntilReopened(t *testing.T) {
	for _, failing := range []string{"write", "sync"} {
		t.Run(failing, func(t *testing.T) {
			d := newDisk(t)
			w := open(t, d, small)
			l := w.Log("g")
			appendDurably(t, l, entry(1, 1, 10))
			must(t, w.Err())
			d.hook(func(op, name string) error {
				if op == failing && !manifests(op, name) {
					return syscall.ENOSPC
				}
				return nil
			})
			must(t, l.Append(entries(2, 1, 1, 10)))
			wantError(t, l.WaitDurable(2), syscall.ENOSPC)
			<-w.Failed()

			d.hook(nil)
			wantRefusals(t, l, syscall.ENOSPC)
			must(t, l.WaitDurable(1))
			for _, err := range []error{w.Err(), w.Sync(), w.Log("other").Sync(), w.Close()} {
				wantError(t, err, syscall.ENOSPC)
			}

			l = open(t, d, small).Log("g")
			must(t, l.DropFrom(2))
			appendDurably(t, l, entry(2, 2, 10))
			wantLog(t, l, []Entry{entry(1, 1, 10), entry(2, 2, 10)})
		})
	}
}

func TestTheCacheHoldsTheNewestEntriesOfAllGroups(t *testing.T) {
	d := newDisk(t)
	w := open(t, d, Options{CacheSize: 4 * (1000 + changeCost)})
	a, b, want := w.Log("a"), w.Log("b"), entries(1, 3, 1, 1000)
	appendDurably(t, a, want...)
	appendDurably(t, b, want...)
	var reads atomic.Int64
	d.hook(func(op, _ string) error {
		if op == "read" {
			reads.Add(1)
		}
		return nil
	})
	wantLog(t, b, want)
	if reads.Load() != 0 {
		t.Fatalf("the newest three entries took %d reads", reads.Load())
	}
	wantLog(t, a, want)
	if reads.Load() != 2 {
		t.Fatalf("six entries with room for four took %d reads, want 2", reads.Load())
	}
}

func TestConcurrentUse(t *testing.T) {
	const groups, count, kept = 6, 300, 20
	d := newDisk(t)
	w := open(t, d, small)
	var running sync.WaitGroup
	check := func(err error) {
		if err != nil {
			t.Error(err)
		}
	}
	for g := range uint64(groups) {
		l, durable := w.Log(fmt.Sprint(g)), make(chan uint64, 4)
		running.Go(func() {
			defer close(durable)
			for _, e := range entries(1, count, g, 100) {
				check(errors.Join(l.Append([]Entry{e}), l.WaitDurable(e.Index)))
				durable <- e.Index
			}
		})
		running.Go(func() {
			for last := range durable {
				first := max(last, kept) - kept + 1
				check(l.DropBefore(first))
				index := first + rand.Uint64N(last-first+1)
				if got, err := l.Get(index); err != nil || !sameEntry(got, entry(index, g, 100)) {
					t.Errorf("group %d, entry %d: got %v, %v", g, index, got, err)
				}
			}
		})
	}
	running.Wait()
	must(t, w.Close())
	w = open(t, d, small)
	for g := range uint64(groups) {
		wantLog(t, w.Log(fmt.Sprint(g)), entries(count-kept+1, kept, g, 100))
	}
}
