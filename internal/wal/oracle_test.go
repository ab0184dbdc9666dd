package wal

import (
	"math"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"pgregory.net/rapid"
)

// oracle is what one group's log should hold.
type oracle struct{ store *raftboltdb.BoltStore }

func (o oracle) bounds(t tester) (first, last uint64) {
	first, err := o.store.FirstIndex()
	must(t, err)
	last, err = o.store.LastIndex()
	must(t, err)
	return first, last
}

func (o oracle) append(t tester, list ...Entry) {
	var logs []*raft.Log
	for _, e := range list {
		logs = append(logs, &raft.Log{Index: e.Index, Term: e.Term, Type: raft.LogType(e.Kind), Data: e.Data})
	}
	must(t, o.store.StoreLogs(logs))
}

func (o oracle) compare(t tester, l *Log) {
	first, last := o.bounds(t)
	if gotFirst, gotLast := l.Bounds(); gotFirst != first || gotLast != last {
		t.Fatalf("bounds are %d to %d, want %d to %d", gotFirst, gotLast, first, last)
	}
	var bytesAfter int64
	for back := range last - first + 3 {
		index := last + 1 - back
		var log raft.Log
		held := o.store.GetLog(index, &log) == nil
		want := Entry{Index: log.Index, Term: log.Term, Kind: uint8(log.Type), Data: log.Data}
		got, err := l.Get(index)
		if held {
			must(t, err)
		} else if err != ErrNotFound { //nolint:errorlint // it must be bare
			t.Fatalf("Get(%d) gave %v, want ErrNotFound", index, err)
		}
		if term, ok := l.Term(index); !sameEntry(got, want) || ok != held || term != want.Term {
			t.Fatalf("entry %d is %v with term %d, %t; want %v", index, got, term, ok, want)
		}
		if got := l.BytesAfter(index); got != bytesAfter {
			t.Fatalf("BytesAfter(%d) = %d, want %d", index, got, bytesAfter)
		}
		if held {
			bytesAfter += int64(recordHeaderSize + len(l.group.name) + len(want.Data))
		}
	}
}

func TestAgreesWithRaftBoltDB(t *testing.T) {
	d, oracles := newDisk(t), map[string]oracle{}
	for _, name := range groupNames {
		store, err := raftboltdb.New(raftboltdb.Options{Path: filepath.Join(t.TempDir(), name), NoSync: true})
		must(t, err)
		defer store.Close()
		oracles[name] = oracle{store}
	}
	rapid.Check(t, func(t *rapid.T) {
		for _, o := range oracles {
			must(t, o.store.DeleteRange(0, math.MaxUint64))
		}
		options := Options{SegmentSize: minSegmentSize, CacheSize: rapid.SampledFrom([]int64{1, 2000, 0}).Draw(t, "cache")}
		w, err := Open(d.restore(t, nil), d.dir, options)
		must(t, err)
		defer func() { must(t, w.Close()) }()

		var term uint64
		size := rapid.SampledFrom([]int{0, 30, 300, 1500})
		onGroup := func(act func(t *rapid.T, l *Log, o oracle, index uint64)) func(*rapid.T) {
			return func(t *rapid.T) {
				term++
				name := rapid.SampledFrom(groupNames).Draw(t, "group")
				l, o := w.Log(name), oracles[name]
				first, last := o.bounds(t)
				act(t, l, o, rapid.Uint64Range(max(first, 2)-1, last+2).Draw(t, "index"))
				o.compare(t, l)
			}
		}
		grow := onGroup(func(t *rapid.T, l *Log, o oracle, index uint64) {
			if _, last := o.bounds(t); last != 0 {
				index = last + 1
			}
			list := entries(index, rapid.IntRange(1, 4).Draw(t, "count"), term, size.Draw(t, "size"))
			must(t, l.Append(list))
			o.append(t, list...)
		})
		compareAll := func(t *rapid.T) {
			for name, o := range oracles {
				o.compare(t, w.Log(name))
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"append":       grow,
			"append more":  grow,
			"append again": grow,
			"drop from": onGroup(func(t *rapid.T, l *Log, o oracle, index uint64) {
				must(t, l.DropFrom(index))
				must(t, o.store.DeleteRange(index, math.MaxUint64))
			}),
			"drop before": onGroup(func(t *rapid.T, l *Log, o oracle, index uint64) {
				must(t, l.DropBefore(index))
				must(t, o.store.DeleteRange(0, index-1))
			}),
			"drop all": onGroup(func(t *rapid.T, l *Log, o oracle, _ uint64) {
				if first, last := o.bounds(t); rapid.Bool().Draw(t, "as a suffix") {
					must(t, l.DropFrom(first))
				} else {
					must(t, l.DropBefore(last+1))
				}
				must(t, o.store.DeleteRange(0, math.MaxUint64))
			}),
			"reset": onGroup(func(t *rapid.T, l *Log, o oracle, index uint64) {
				e := entry(index, term, size.Draw(t, "size"))
				must(t, l.Reset(e))
				must(t, o.store.DeleteRange(0, math.MaxUint64))
				o.append(t, e)
			}),
			"reclaim": func(t *rapid.T) {
				churn(t, w.Log("filler"), 4)
				settle(t, w)
				compareAll(t)
			},
			"reopen": func(t *rapid.T) {
				must(t, w.Sync())
				crashed := d.powerLoss(nothing)
				must(t, w.Close())
				if rapid.Bool().Draw(t, "crash") {
					d.restore(t, crashed)
				}
				reopened, err := Open(d, d.dir, options)
				must(t, err)
				w = reopened
				compareAll(t)
			},
		})
	})
}
