package testenv

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/faults"
)

// Faults add up. Each lasts until Heal, but for those that stop a node or damage a file.

// Heal ends the faults of all networks, disks and clocks, and every pause.
func (c *Cluster) Heal() {
	c.network.Heal()
	for _, m := range c.machines {
		m.disk.Mend()
		m.clock.Set(0)
		if !m.dark {
			c.pause(m, false)
		}
	}
}

// Cut stops the bytes that one node sends to another. As on a real network, no
// connection is told, and what was held back arrives after Heal.
func (c *Cluster) Cut(from, to string) {
	c.network.Adjust(from, to, func(l *faults.Link) { l.Cut = true })
}

// Partition cuts the given nodes off from the others, both ways.
func (c *Cluster) Partition(side ...string) { c.Bridge("", side...) }

// Bridge is a Partition across which one node still reaches all, and is reached.
func (c *Cluster) Bridge(bridge string, side ...string) {
	for _, inside := range side {
		for _, outside := range c.IDs() {
			if outside != bridge && inside != bridge && !slices.Contains(side, outside) {
				c.Cut(inside, outside)
				c.Cut(outside, inside)
			}
		}
	}
}

// Delay makes all that one node sends to another late by delay, and by up to
// jitter more. That is also how TCP shows the loss of packets.
func (c *Cluster) Delay(from, to string, delay, jitter time.Duration) {
	c.network.Adjust(from, to, func(l *faults.Link) { l.Delay, l.Jitter = delay, jitter })
}

// Lose drops each write from one node to another with the given chance, as a
// faulty proxy might.
func (c *Cluster) Lose(from, to string, chance float64) {
	c.network.Adjust(from, to, func(l *faults.Link) { l.Loss = chance })
}

// Duplicate delivers each write from one node to another twice, with the given chance.
func (c *Cluster) Duplicate(from, to string, chance float64) {
	c.network.Adjust(from, to, func(l *faults.Link) { l.Duplication = chance })
}

// ResetConnections breaks a node's connections, with whatever is on its way.
func (c *Cluster) ResetConnections(id string) { c.network.Reset(id) }

// Pause stops a node wherever it next touches its disk, the network or its clock.
// Go cannot stop its timers, so its calls still end by their deadlines.
func (c *Cluster) Pause(id string) { c.pause(c.machine(id), true) }

func (c *Cluster) pause(m *machine, paused bool) {
	c.network.Silence(m.id, paused)
	m.disk.Pause(paused)
	m.clock.Pause(paused)
}

// SetClock makes a node's time of day jump to this far ahead of the true one.
func (c *Cluster) SetClock(id string, offset time.Duration) { c.machine(id).clock.Set(offset) }

// StallDisk keeps every fsync of a node from returning, until it is next started.
func (c *Cluster) StallDisk(id string) { c.machine(id).disk.Stall() }

// SlowDisk adds to the time that each fsync of a node takes.
func (c *Cluster) SlowDisk(id string, latency time.Duration) { c.machine(id).disk.Slow(latency) }

// FailDisk makes every fsync of a node fail. As on Linux, the data can still be
// read, but is gone after the next PowerLoss unless it is written again.
func (c *Cluster) FailDisk(id string) { c.machine(id).disk.Fail() }

// FillDisk leaves a node so many bytes of free space.
func (c *Cluster) FillDisk(id string, free int64) { c.machine(id).disk.Fill(free) }

// FlipBit flips one bit in one of the node's files whose path within Dir starts
// with prefix, such as "wal" or "snapshots/kv". It says where, or returns an
// error if it has found no such file.
func (c *Cluster) FlipBit(id, prefix string, random *rand.Rand) (where string, err error) {
	var names []string
	dir := c.Dir(id)
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if name, _ := filepath.Rel(dir, path); err == nil && !entry.IsDir() && strings.HasPrefix(filepath.ToSlash(name), prefix) {
			names = append(names, name)
		}
		return nil
	})
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	for _, name := range names {
		if offset, err := faults.FlipBit(filepath.Join(dir, name), random); err == nil {
			c.machine(id).rotten = true
			return fmt.Sprintf("%s at offset %d", name, offset), nil
		}
	}
	return "", fmt.Errorf("%s has no file under %q to damage", id, prefix)
}

// Crash is kill -9 for these nodes, all at one moment. Their peers are told, and
// all that they had written stays, synced or not.
func (c *Cluster) Crash(ids ...string) {
	c.t.Helper()
	c.kill(ids)
	for _, id := range ids {
		c.powerOn(c.machine(id))
	}
}

// PowerLoss stops these nodes, all at one moment, and tells no one. Of what they
// had not synced, each sector, file size and file name survives with the given
// chance: 0 discards it all, and 0.5 tears it. A node that has crashed can lose power too.
func (c *Cluster) PowerLoss(chance float64, ids ...string) {
	c.t.Helper()
	c.kill(ids)
	for _, id := range ids {
		if err := c.machine(id).disk.LosePower(rand.New(rand.NewPCG(rand.Uint64(), 0)), chance); err != nil {
			c.t.Fatalf("cut the power of %s: %v", id, err)
		}
	}
}

// kill cuts the nodes off from their disks and peers, and then clears away what runs.
func (c *Cluster) kill(ids []string) {
	c.t.Helper()
	var nodes []*troupe.Node
	for _, id := range ids {
		c.network.Silence(id, true)
	}
	for _, id := range ids {
		m := c.machine(id)
		m.disk.Unmount()
		m.disk.Pause(false)
		m.clock.Pause(false)
		m.dark = true
		nodes = append(nodes, c.detach(m))
	}
	for _, node := range nodes {
		if node != nil {
			_ = node.Close() // It has no disk to close.
		}
	}
}

// powerOn lets a machine's peers find that their connections to it are dead.
func (c *Cluster) powerOn(m *machine) {
	if m.dark {
		c.network.Reset(m.id)
	}
	m.dark = false
	c.pause(m, false)
}
