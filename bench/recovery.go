package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/events"
)

// filledTroupe writes every key, again and again until it has made that many writes.
func filledTroupe(dir string, w *workload, writes int, base troupe.Config) (*troupeNodes, error) {
	t, err := foundTroupe(dir, tableSchema.definition, base)
	for written := 0; written < writes && err == nil; written += w.keys {
		err = w.fill(tableSchema.typed(t.nodes[leaderOf(0)]).write)
	}
	w.set(w.items[0], w.keys-1)
	return t, err
}

func (t *troupeNodes) close() error {
	return together(replicas, func(node int) error { return t.nodes[node].Close() })
}

// startOnLargeLog times three nodes with no snapshot, from Open to a linearizable read.
func startOnLargeLog(dir string) (got sample, err error) {
	const writes = 32 * usualKeys
	w := usualLoad(1, 1).prepare()
	t, err := filledTroupe(dir, w, writes, troupe.Config{SnapshotLogBytes: 1 << 40})
	if err == nil {
		err = t.close()
	}
	if err != nil {
		return got, err
	}
	got.Values = map[metric]float64{disk: sizeOf(t.configs[0].Dir)}
	return got, profiled(func() error {
		return got.time(elapsed, func() error {
			if err := together(replicas, t.open); err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
			defer cancel()
			return tableSchema.typed(t.nodes[0]).read(ctx, w.items[0])
		})
	})
}

// moveSnapshot times saving a snapshot, sending it to a new node, and starting from it.
func moveSnapshot(dir string, keys int) (got sample, err error) {
	w := usualLoad(1, 1).withKeys(keys).prepare()
	// The log must outgrow what is kept of it, or a new node would need no snapshot.
	_, kept := w.snapshotPolicy()
	t, err := filledTroupe(dir, w, 2*int(kept), troupe.Config{})
	if err != nil {
		return got, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	// This waits out any snapshot that is under way, and the write gives the next one a reason.
	leader := t.nodes[leaderOf(0)]
	_, err = leader.Admin().Snapshot(ctx, tableName)
	if err := errors.Join(err, tableSchema.typed(leader).write(ctx, w.items[0])); err != nil {
		return got, err
	}
	got.Values = map[metric]float64{}
	return got, profiled(func() error {
		saveErr := got.time(saving, func() error {
			_, err := leader.Snapshot(ctx, tableName)
			return err
		})
		var learner *troupe.Node
		transferErr := got.time(transferring, func() (err error) {
			learner, err = joinBySnapshot(ctx, filepath.Join(dir, "learner"), leader)
			return err
		})
		if err := errors.Join(saveErr, transferErr); err != nil {
			return err
		}
		if err := errors.Join(tableSchema.readStale(ctx, learner, w.items[0]), learner.Close(), t.close()); err != nil {
			return err
		}
		return got.time(loading, func() error {
			if err := t.open(leaderOf(0)); err != nil {
				return err
			}
			return await(func() error { return tableSchema.readStale(ctx, t.nodes[leaderOf(0)], w.items[0]) })
		})
	})
}

// joinBySnapshot returns a new node once it has loaded the table.
func joinBySnapshot(ctx context.Context, dir string, member *troupe.Node) (*troupe.Node, error) {
	config := troupe.Config{ID: "learner", Dir: dir, Listen: anyPort, Join: member.Addr().String(), Learner: true, Logger: quiet}
	node, err := troupe.Open(ctx, config)
	if err != nil {
		return nil, err
	}
	news := node.Subscribe(ctx) // Before the group exists, so as to miss nothing.
	if err := node.Register(tableSchema.definition); err != nil {
		return nil, err
	}
	for event := range news {
		if event.Kind == events.SnapshotLoaded && event.Group == tableName {
			return node, nil
		}
	}
	return nil, errors.New("the new node loaded no snapshot")
}
