// Package faults is a disk, a network and a clock that fail on request. They
// stand between a node and its real files and sockets; package testenv drives them.
package faults

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/troupe/troupe/internal/host"
)

// Disk holds one machine's files. The real ones play the page cache, and beside
// them it keeps track of what a loss of power would leave.
type Disk struct {
	mu      sync.Mutex
	changed sync.Cond
	medium  medium
	mounted *mount // nil while no process runs

	paused, stalled, failing bool
	latency                  time.Duration
	free                     int64
	fired, open              int

	hiccups atomic.Int64
}

const unlimited = math.MaxInt64 / 2

// NewDisk makes a disk in dir.
func NewDisk(dir string) (*Disk, error) {
	d := &Disk{free: unlimited, medium: medium{root: filepath.Join(dir, "disk"), attic: filepath.Join(dir, "attic")}}
	d.changed.L = &d.mu
	return d, errors.Join(os.MkdirAll(d.medium.root, 0o700), os.Mkdir(d.medium.attic, 0o700))
}

// Root is the directory that the disk's files are under.
func (d *Disk) Root() string { return d.medium.root }

func (d *Disk) change(set func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	set()
	d.changed.Broadcast()
}

// Mount gives a new process its view of the disk. It ends a Stall, in which none could start.
func (d *Disk) Mount() host.FS {
	m := &mount{disk: d}
	d.change(func() { d.mounted, d.stalled = m, false })
	return m
}

// Unmount kills the process, as far as the disk can tell: nothing that it does
// from now on has any effect. What it wrote stays in the cache.
func (d *Disk) Unmount() { d.change(func() { d.mounted = nil }) }

// WriteBack lets an unmounted disk's cache reach the medium, as it does in time,
// but for what an fsync has failed to write.
func (d *Disk) WriteBack() { d.change(func() { d.medium.top.writeBack() }) }

// LosePower leaves an unmounted disk with what was synced. Each other sector,
// size and name survives with the given chance.
func (d *Disk) LosePower(random *rand.Rand, chance float64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.medium.losePower(func() bool { return random.Float64() < chance })
}

// Pause holds up every operation, or lets them go on.
func (d *Disk) Pause(paused bool) { d.change(func() { d.paused = paused }) }

// Stall holds up every fsync.
func (d *Disk) Stall() { d.change(func() { d.stalled = true }) }

// Slow adds to the time that each fsync takes.
func (d *Disk) Slow(latency time.Duration) { d.change(func() { d.latency = latency }) }

// Fail makes every fsync fail, as Linux does: the data stays readable, but no
// later fsync writes it.
func (d *Disk) Fail() { d.change(func() { d.failing = true }) }

// Fill leaves only so many bytes free. Removing a file frees more.
func (d *Disk) Fill(free int64) { d.change(func() { d.free = free }) }

// Mend ends Stall, Slow, Fail and Fill.
func (d *Disk) Mend() {
	d.change(func() { d.stalled, d.latency, d.failing, d.free = false, 0, false, unlimited })
}

// Fired counts the operations that a fault has held up or failed.
func (d *Disk) Fired() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.fired
}

// Hiccup is a delay that no one has asked for, and that can cost a short election.
const Hiccup = 50 * time.Millisecond

// Hiccups counts the times that the real disk has taken that long to sync.
func (d *Disk) Hiccups() int { return int(d.hiccups.Load()) }

func (d *Disk) timed(sync func() error) error {
	began := time.Now()
	err := sync()
	if time.Since(began) > Hiccup {
		d.hiccups.Add(1)
	}
	return err
}

// OpenFiles counts the files that any process has opened and not closed.
func (d *Disk) OpenFiles() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.open
}

// claim takes up to size bytes of the free space. It needs mu.
func (d *Disk) claim(size int64) (granted int64, err error) {
	granted = min(size, d.free)
	if d.free -= granted; granted < size {
		d.fired++
		return granted, syscall.ENOSPC
	}
	return granted, nil
}

// syncError is how an fsync ends. It needs mu.
func (d *Disk) syncError() error {
	if d.failing {
		d.fired++
		return syscall.EIO
	}
	return nil
}
