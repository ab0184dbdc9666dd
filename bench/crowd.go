package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
)

// The crowd is many entities on one node, which therefore leads all their shards.
const (
	crowdCommand = "crowd"
	crowdSize    = 1_000_000
	crowdPasses  = 4
	crowdEvents  = 5 // of each entity, in each pass
)

// tallies count their events, each of which has a payload of the usual size.
type tallies struct {
	*entity.Def[tally]
	count *processors.CommandOp[counting, entity.Receipt]
}

type tally struct {
	Events int
	Last   note
}

type counting struct {
	note
	Events int `json:"events"`
}

func defineTallies(options ...processors.Option) tallies {
	d := entity.Define[tally]("tally", options...)
	counted := entity.Event(d, "counted", func(t tally, n note) tally { return tally{t.Events + 1, n} })
	return tallies{d, entity.Command(d, "count", func(_ tally, _ entity.Context, c counting) (effect entity.Effect, _ error) {
		return effect.And(slices.Repeat([]entity.Effect{counted.Emit(c.note)}, c.Events)...), nil
	})}
}

func (t tallies) open(dir string) (*troupe.Node, error) {
	return troupe.Open(context.Background(), troupe.Config{Dir: dir, Logger: quiet}, t.Def)
}

// add appends events. Unless version is 0, the entity must then be at it.
func (t tallies) add(node *troupe.Node, events int, version uint64) operation {
	return func(ctx context.Context, it *item) error {
		receipt, err := troupe.Write(ctx, node, t.count, counting{note{it.value}, events}, troupe.Entity(it.key))
		if err == nil && version != 0 && receipt.Version != version {
			return fmt.Errorf("%s is at version %d, not %d", it.key, receipt.Version, version)
		}
		return err
	}
}

func crowdTrial() trial {
	const about = "1 million entities with 20 million events, "
	of := func(m metric) figure { return figure{troupeSystem, m, m} }
	return trial{
		name: "crowd", metrics: []metric{memory, elapsed, rate, disk},
		entrants: []entrant{{system: troupeSystem, name: troupeSystem, run: restartCrowd}}, rounds: 1, procs: 8,
		targets: []target{{about: about + "peak memory", ours: of(memory), bound: 1e9}, {about: about + "restart after a crash", ours: of(elapsed), bound: 5}},
	}
}

// fillCrowd runs in a process of its own, and ends it without closing the node.
func fillCrowd(dir string) error {
	t, w := defineTallies(), usualLoad(1, 1).withKeys(crowdSize).prepare()
	node, err := t.open(dir)
	if err != nil {
		return err
	}
	got, err := withPeaks(dir, func() (sample, error) {
		got := sample{Values: map[metric]float64{}}
		return got, profiled(func() error {
			return got.time(elapsed, func() (err error) {
				for pass := 1; pass <= crowdPasses && err == nil; pass++ {
					err = w.fill(t.add(node, crowdEvents, uint64(pass*crowdEvents)))
				}
				return err
			})
		})
	})
	if err != nil {
		return err
	}
	got.Values[rate] = crowdSize * crowdPasses / got.Values[elapsed]
	return json.MarshalWrite(os.Stdout, got)
}

// restartCrowd times from Open until every shard has taken a command.
func restartCrowd(dir string) (got sample, err error) {
	child, err := local.Command("-cpuprofile="+*cpuProfile, "-memprofile="+*memProfile, crowdCommand, dir)
	if err != nil {
		return got, err
	}
	child.Stderr = os.Stderr
	output, err := child.Output()
	if err := errors.Join(err, json.Unmarshal(output, &got)); err != nil {
		return got, err
	}
	t, w := defineTallies(), usualLoad(1, 1).withKeys(256).prepare()
	return got, got.time(elapsed, func() error {
		node, err := t.open(dir)
		if err != nil {
			return err
		}
		return w.fill(t.add(node, 1, crowdPasses*crowdEvents+1))
	})
}

func wakeTrial() trial {
	const short, long = "troupe, 100 events", "troupe, 100,000 events"
	return trial{
		name: "wake", metrics: byLatency,
		entrants: []entrant{{system: troupeSystem, name: long, run: wakeAt(100_000)}, {system: troupeSystem, name: short, run: wakeAt(100)}},
		targets:  []target{versus("a command that wakes its entity at 100,000 events, p50", p50, long, short, 1.1)},
	}
}

// wakeAt takes turns among entities with room for one, so each command finds its entity asleep.
func wakeAt(events int) func(string) (sample, error) {
	const uncached = 15 // the most that a wake replays
	return func(dir string) (sample, error) {
		t, w := defineTallies(processors.Shards(1), entity.MaxAwake(1)), usualLoad(1, 1).withKeys(4).prepare()
		node, err := t.open(dir)
		for left := events - uncached; left > 0 && err == nil; left -= 1000 {
			err = w.fill(t.add(node, min(left, 1000), 0))
		}
		if err == nil {
			err = w.fill(t.add(node, uncached, uint64(events)))
		}
		if err != nil {
			return sample{}, err
		}
		wake, turn := t.add(node, 0, uint64(events)), 0
		return measure(w.closedLoop(func(ctx context.Context, it *item) error {
			turn++
			return wake(ctx, w.set(it, turn%w.keys))
		}))
	}
}
