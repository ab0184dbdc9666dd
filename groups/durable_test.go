package groups

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/processors"
)

// onDisk makes the diary pass for a Durable processor.
type onDisk struct {
	processors.Definition
	applied uint64
	flush   func()
	open    *atomic.Int32
}

type onDiskProcessor struct {
	processors.Processor
	onDisk
}

func (d onDisk) New(r processors.Replica) (processors.Processor, error) {
	d.open.Add(1)
	p, err := d.Definition.New(r)
	return onDiskProcessor{p, d}, err
}

func (p onDiskProcessor) Applied() uint64 { return p.applied }
func (p onDiskProcessor) Flush() error    { p.flush(); return nil }
func (p onDiskProcessor) Close() error    { p.open.Add(-1); return nil }

func TestNoSnapshotIsTakenWhileTheDiskIsAheadOfTheLog(t *testing.T) {
	g := newRig(t)
	g.definition = onDisk{diaryDefinition, 5, func() {}, new(atomic.Int32)}
	g.restart()
	g.n2.append(2, start, 3, script(2, 2, "open", "a", "b", "c"))
	g.wantWords(3, "a")
	if info := check(g.Snapshot(t.Context()))(t); info.Index != 0 {
		t.Fatalf("the state after entry 5 was saved as that after entry %d", info.Index)
	}
	g.n2.append(2, position{5, 2}, 5, nil)
	g.wantWords(5, "a", "b", "c")
	if info := check(g.Snapshot(t.Context()))(t); info.Index != 5 {
		t.Fatalf("saved %+v", info)
	}
}

func TestDirectoryHasOneProcessorAtATime(t *testing.T) {
	g := newRig(t)
	flushing, resume := make(chan struct{}), make(chan struct{})
	disk := onDisk{diaryDefinition, 0, func() { close(flushing); <-resume }, new(atomic.Int32)}
	g.definition = disk
	g.restart()
	g.n2.append(2, start, 3, script(2, 2, "open", "a"))
	g.wantWords(3, "a")
	stuck := g.Replica
	go func() { _, _ = stuck.Snapshot(t.Context()) }()
	await(t, flushing)

	g.launch()
	g.launch() // Its predecessor made no processor, and exits at once.
	withheld(t, "a start beside the stuck processor", g.started)
	close(resume)
	await(t, g.started)
	if open := disk.open.Load(); open != 1 {
		t.Fatalf("%d processors are open", open)
	}
}

func TestLogIsKeptForAFollowerUntilItHasCaughtUp(t *testing.T) {
	var rs restorers
	keeps := func(hopeless, tail, want uint64) {
		t.Helper()
		if rs.forget(hopeless, tail); rs.lowest(tail) != want {
			t.Fatalf("with a tail from %d, the log is kept from %d, want %d", tail, rs.lowest(tail), want)
		}
	}
	rs.add("n2", 1000)
	keeps(1, 900, 900)
	keeps(1, 5000, 1000)
	rs.reached("n2", 2000)
	keeps(1, 5000, 2000)
	rs.reached("n2", 5001)
	keeps(1, 5000, 5000)
	keeps(1, 9000, 9000)
	rs.add("n3", 9000)
	keeps(9001, 20000, 20000)
}

// faulty is onDisk with a hook before each command.
type faulty struct {
	onDisk
	before func()
}

type faultyProcessor struct {
	onDiskProcessor
	before func()
}

func (d faulty) New(r processors.Replica) (processors.Processor, error) {
	p, err := d.onDisk.New(r)
	return faultyProcessor{p.(onDiskProcessor), d.before}, err
}

func (p faultyProcessor) Apply(e processors.Entry, op string, data []byte) ([]byte, error) {
	p.before()
	return p.onDiskProcessor.Apply(e, op, data)
}

func (g *rig) haltAtEntry3(applied uint64) {
	g.definition = faulty{onDisk{diaryDefinition, applied, func() {}, new(atomic.Int32)}, func() { panic("boom") }}
	g.restart()
	g.n2.append(2, start, 0, script(2, 2, "open", "a"))
	g.n2.send(transport.Append, appending(2, position{3, 2}, 3, nil))
	await(g, g.exited)
}

func TestCommandThatTheDiskHoldsCannotBeSkipped(t *testing.T) {
	g := newRig(t)
	g.haltAtEntry3(3)
	if _, _, err := agreeOnHalt(g.engine.directory(), []ReplicaReport{g.engine.report("diary")}, 3); !strings.Contains(fmt.Sprint(err), "disk holds") {
		t.Fatalf("got %v", err)
	}
}

func TestHaltIsWithdrawnIfAStoppedRetryGetsThrough(t *testing.T) {
	g := newRig(t)
	g.haltAtEntry3(0)
	if g.engine.report("diary").Halt == nil {
		t.Fatal("no halt is reported")
	}
	retrying, finish := make(chan struct{}), make(chan struct{})
	g.definition = faulty{onDisk{diaryDefinition, 0, func() {}, new(atomic.Int32)}, func() { close(retrying); <-finish }}
	g.restart()
	g.n2.append(2, position{3, 2}, 3, nil)
	await(t, retrying)
	retry := g.Replica
	g.launch()
	await(t, retry.fenced)
	close(finish)
	await(t, retry.exited)
	if halt := g.engine.report("diary").Halt; halt != nil {
		t.Fatalf("the disk has the command, but the node reports %+v", halt)
	}
}
