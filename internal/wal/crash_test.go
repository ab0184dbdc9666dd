package wal

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"
)

// state is the entries of each group. A state is never changed, only replaced.
type state map[string][]Entry

var groupNames = []string{"busy", "other", "quiet"}

func readState(t tester, w *WAL) state {
	s := state{}
	for _, name := range groupNames {
		s[name] = readLog(t, w.Log(name))
	}
	return s
}

func (s state) equal(other state) bool {
	return !slices.ContainsFunc(groupNames, func(name string) bool { return !slices.EqualFunc(s[name], other[name], sameEntry) })
}

// crash is what one loss of power left, and the states that it may recover to.
type crash struct {
	when    string
	image   image
	allowed []state
}

func (c crash) check(t tester, w *WAL) state {
	t.Helper()
	got := readState(t, w)
	if !slices.ContainsFunc(c.allowed, got.equal) {
		for _, name := range groupNames {
			c.when += fmt.Sprintf("\n%s: got %s, durable was %s", name, describe(got[name]), describe(c.allowed[0][name]))
		}
		t.Fatalf("recovered to none of %d allowed states %s", len(c.allowed), c.when)
	}
	return got
}

// crashRun makes random changes, and notes a crash before each disk operation.
type crashRun struct {
	t      *testing.T
	disk   *disk
	random *rand.Rand
	term   uint64 // new for each change, so that no two entries are alike

	mu      sync.Mutex
	chance  *rand.Rand
	allowed []state // from the last one reported durable to the last one offered
	crashes []crash
	failIn  int // counts down to the operation that fails
}

func (r *crashRun) noteCrash(when string) {
	r.crashes = append(r.crashes, crash{when, r.disk.powerLoss(byChance(r.chance)), r.allowed})
}

func (r *crashRun) before(op, name string) error {
	if op == "read" {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteCrash("before " + op + " " + name)
	if r.failIn--; r.failIn == 0 {
		return syscall.EIO
	}
	return nil
}

func (r *crashRun) current() state { return r.allowed[len(r.allowed)-1] }

func (r *crashRun) offer(group string, log []Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := maps.Clone(r.current())
	next[group] = log
	r.allowed = append(r.allowed, next)
}

func (r *crashRun) acknowledge(s state) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.allowed = []state{s}
	r.noteCrash("after an acknowledgement")
}

func (r *crashRun) change(w *WAL) error {
	r.term++
	group := groupNames[r.random.IntN(2)]
	if r.random.IntN(15) == 0 {
		group = "quiet"
	}
	l, log := w.Log(group), r.current()[group]
	first := r.term
	if len(log) > 0 {
		first = log[0].Index
	}
	cut, size := r.random.IntN(len(log)+1), []int{0, 40, 300, 700}[r.random.IntN(4)]
	var err error
	switch choice := r.random.IntN(10); {
	case choice < 5 || group == "quiet":
		added := entries(first+uint64(len(log)), 1+r.random.IntN(3), r.term, size)
		r.offer(group, slices.Concat(log, added))
		if err = l.Append(added); err == nil && r.random.IntN(2) == 0 {
			if err = l.WaitDurable(added[len(added)-1].Index); err == nil {
				r.acknowledge(r.current())
			}
		}
	case choice < 7:
		r.offer(group, log[cut:])
		err = l.DropBefore(first + uint64(cut))
	case choice < 8:
		r.offer(group, log[:cut])
		err = l.DropFrom(first + uint64(cut))
	case choice < 9:
		only := entry(first+uint64(cut), r.term, size)
		r.offer(group, []Entry{only})
		err = l.Reset(only)
	default:
		if err = w.Sync(); err == nil {
			r.acknowledge(r.current())
		}
	}
	return err
}

// live opens the WAL, uses it and closes it, as far as the disk lets it.
func (r *crashRun) live(changes int) error {
	w, err := Open(r.disk, r.disk.dir, small)
	if err != nil {
		return err
	}
	defer w.Close()
	r.acknowledge(crash{when: "on reopening", allowed: r.allowed}.check(r.t, w))
	for range changes {
		if err := r.change(w); err != nil {
			return err
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	r.acknowledge(r.current())
	return nil
}

// Each life starts from a crash in the one before, or from the page cache as a
// disk error left it. So crashes also fall in recovery, and on torn leftovers.
func TestPowerLossAtEveryPoint(t *testing.T) {
	for range 3 {
		seed := rand.Uint64()
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			r := &crashRun{
				t: t, disk: newDisk(t), allowed: []state{{}},
				random: rand.New(rand.NewPCG(seed, 0)), chance: rand.New(rand.NewPCG(seed, 1)),
			}
			r.disk.hook(r.before)
			rebooted := newDisk(t)
			for life := range 6 {
				r.crashes, r.failIn = nil, life%2*(1+r.random.IntN(80))
				if err := r.live(60); err != nil && !errors.Is(err, syscall.EIO) {
					t.Fatal(err)
				}
				if r.disk.open != 0 {
					t.Fatalf("%d files are left open", r.disk.open)
				}
				for _, c := range r.crashes {
					w, err := Open(rebooted.restore(t, c.image), rebooted.dir, small)
					if err != nil {
						t.Fatalf("power lost %s: %v", c.when, err)
					}
					c.check(t, w)
					must(t, w.Close())
				}
				if life%2 == 0 {
					c := r.crashes[(len(r.crashes)+r.random.IntN(len(r.crashes)))/2]
					r.disk.restore(t, c.image)
					r.allowed = slices.Clip(c.allowed)
				}
			}
		})
	}
}

func TestPowerLossWhileCopyingForward(t *testing.T) {
	d := newDisk(t)
	w := open(t, d, small)
	quiet, want := w.Log("quiet"), entries(7, 3, 1, 20)
	appendDurably(t, quiet, want...)
	churn(t, w.Log("busy"), 4)
	settle(t, w)

	r := &crashRun{disk: d, chance: rand.New(rand.NewPCG(1, 1))}
	d.hook(r.before)
	forceCopy(t, quiet)
	settle(t, w)
	must(t, w.Close())

	d.hook(nil)
	for _, c := range r.crashes {
		w := open(t, d.restore(t, c.image), small)
		wantLog(t, w.Log("quiet"), want)
		must(t, w.Close())
	}
}

func TestOpenRewritesWhatAFailedSyncLeftInTheCache(t *testing.T) {
	d := newDisk(t)
	w := open(t, d, Options{})
	d.hook(func(op, name string) error {
		if segmentSyncs(op, name) {
			return syscall.EIO
		}
		return nil
	})
	want := entries(1, 2, 1, 900)
	must(t, w.Log("g").Append(want))
	wantError(t, w.Close(), syscall.EIO)

	d.hook(nil)
	wantLog(t, open(t, d, Options{}).Log("g"), want)
	wantLog(t, open(t, newDisk(t).restore(t, d.powerLoss(nothing)), Options{}).Log("g"), want)
}

func TestLeftoversOfATornWriteStayDead(t *testing.T) {
	d := newDisk(t)
	l := open(t, d, Options{}).Log("g")
	reached, release := d.stall(t, segmentSyncs)
	must(t, l.Append(entries(1, 3, 1, 600)))
	<-reached
	pieces := 0
	torn := d.powerLoss(func() bool { pieces++; return pieces > 1 })
	release()

	// An entry of the same size would line up with the two that survived.
	d = newDisk(t).restore(t, torn)
	l = open(t, d, Options{}).Log("g")
	wantLog(t, l, nil)
	appendDurably(t, l, entry(1, 2, 600))
	wantLog(t, open(t, newDisk(t).restore(t, d.powerLoss(everything)), Options{}).Log("g"), entries(1, 1, 2, 600))
}

func TestARecycledFilesOldRecordsDoNotCompleteATornFrame(t *testing.T) {
	encode := func(s salt, term uint64) []byte {
		r := round{segment: &segment{segmentInfo: segmentInfo{salt: s}}, first: 1}
		r.changes = []change{{op: opAppend, group: &group{name: "g"}, Entry: entry(1, term, 10)}}
		return r.encode(nil)
	}
	torn := encode(1, 1)
	copy(torn, encode(2, 2)[:frameHeaderSize])
	f, ok := decodeFrame(torn, 2, 0)
	if !ok {
		t.Fatal("the new header is not valid")
	}
	if old, ok := f.records(nil); ok {
		t.Fatalf("the old record %+v passed for a new one", old)
	}
}

func TestDataThatLooksLikeFramesIsNoEvidenceOfDamage(t *testing.T) {
	d := newDisk(t)
	l := open(t, d, Options{}).Log("g")
	first := entry(1, 1, 600)
	appendDurably(t, l, first)
	at := placeOf(l, 1)

	// The data holds a frame made for the very offset where it will lie, but with
	// another salt, and then a copy of the segment's own first frame.
	dataOffset := at.offset + at.size + frameHeaderSize + recordHeaderSize + int64(len("g"))
	forged := round{
		segment: &segment{segmentInfo: segmentInfo{salt: 1}}, offset: dataOffset + sectorSize,
		first: 2, changes: []change{{op: opAppend, group: l.group, Entry: entry(2, 9, 10)}},
	}
	im := d.powerLoss(nothing)
	data := slices.Concat(make([]byte, sectorSize), forged.encode(nil), im[im.segments()[0]][:at.offset+at.size])

	reached, release := d.stall(t, segmentSyncs)
	must(t, l.Append([]Entry{{Index: 2, Term: 1, Data: data}}))
	<-reached
	torn := d.powerLoss(everything)
	release()
	clear(torn[torn.segments()[0]][at.offset+at.size : 2*sectorSize])
	wantLog(t, open(t, newDisk(t).restore(t, torn), Options{}).Log("g"), []Entry{first})
}
