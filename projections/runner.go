package projections

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors/entity"
)

const (
	// A feed that has nothing new is looked at again after a pause, which grows from minPause to idlePause.
	minPause  = 2 * time.Millisecond
	idlePause = 100 * time.Millisecond
	// maxBackoff is the longest pause after a failure.
	maxBackoff = 5 * time.Second
	// checkpointEvery is how often the position is stored, and a rebuild looked for.
	checkpointEvery = 250 * time.Millisecond
)

// runner is a projection on one shard.
type runner struct {
	*Projection
	shard int
	group string
}

func (r *runner) run(ctx context.Context) {
	for backoff := minPause; ctx.Err() == nil; {
		failure, wait := &r.failures[r.shard], idlePause
		if !r.node.IsLeader(r.group) {
			failure.Store(nil)
		} else if err := r.follow(ctx); err != nil && ctx.Err() == nil {
			if failure.Swap(&err) == nil {
				backoff = minPause
			}
			backoff = min(2*backoff, maxBackoff)
			if wait = backoff; backoff >= time.Second {
				r.node.Logger().Warn("a projection is failing, and will be retried", "projection", r.name, "group", r.group, "error", err)
			}
		}
		_ = wake.After(ctx, wait)
	}
}

// follow returns nil when the node no longer leads, or a rebuild has been asked for.
func (r *runner) follow(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the sink panicked: %v", cause)
		}
	}()
	stored, err := r.register(ctx)
	if err != nil {
		return err
	}
	cursor := Cursor{stored, r.shard, r.group}
	if cursor.Position, err = r.sink.Resume(ctx, cursor); err != nil {
		return err
	}
	for idle, checked := minPause, time.Now(); r.node.IsLeader(r.group) && stored.Generation == cursor.Generation; {
		request := entity.FeedRequest{After: cursor.Position, AnyEpoch: cursor.Position.Epoch == 0}
		page, err := troupe.Read(ctx, r.node, r.journal.Feed, request, troupe.Shard(r.shard))
		if err != nil {
			return err
		}
		if len(page.Records) == 0 {
			_ = wake.After(ctx, idle)
			idle = min(2*idle, idlePause)
		} else if err, idle = r.sink.Apply(ctx, cursor, page.Records), minPause; err != nil {
			return errors.Join(err, r.store(ctx, stored, cursor))
		}
		r.failures[r.shard].Store(nil)
		if cursor.Position = page.Next; time.Since(checked) < checkpointEvery {
			continue
		}
		if err := r.store(ctx, stored, cursor); err != nil {
			return err
		}
		if stored, _, err = r.stored(ctx, r.shard); err != nil {
			return err
		}
		checked = time.Now()
	}
	return nil
}

func (r *runner) register(ctx context.Context) (entity.Consumer, error) {
	consumer, _, err := r.stored(ctx, r.shard)
	if errors.Is(err, errUnregistered) {
		if _, err = troupe.Write(ctx, r.node, r.journal.Consume, consumer, troupe.Shard(r.shard)); err == nil {
			consumer, _, err = r.stored(ctx, r.shard)
		}
	}
	return consumer, err
}

func (r *runner) store(ctx context.Context, stored entity.Consumer, c Cursor) (err error) {
	if c.Position.Offset > stored.Position.Offset {
		_, err = troupe.Write(ctx, r.node, r.journal.Consume, c.Consumer, troupe.Shard(r.shard))
	}
	return err
}
