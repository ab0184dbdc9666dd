package projections

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
)

const (
	// The pause after a failure grows from minBackoff to maxBackoff.
	minBackoff = 2 * time.Millisecond
	maxBackoff = 5 * time.Second
	// idlePause is how often a node that does not lead a shard looks whether it does.
	idlePause = 100 * time.Millisecond
	// resumeEvery is how often the sink of a quiet shard is asked for its position. It may have lost some events.
	resumeEvery = 10 * time.Second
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
	for backoff := minBackoff; ctx.Err() == nil; {
		failure, wait := &r.failures[r.shard], idlePause
		if !r.node.IsLeader(r.group) {
			failure.Store(nil)
		} else if err := r.follow(ctx); err != nil && ctx.Err() == nil {
			if failure.Swap(&err) == nil {
				backoff = minBackoff
			}
			backoff = min(2*backoff, maxBackoff)
			if wait = backoff; backoff >= time.Second {
				r.node.Logger().Warn("a projection is failing, and will be retried", "projection", r.name, "group", r.group, "error", err)
			}
		}
		_ = wake.After(ctx, wait)
	}
}

// follow returns nil when the node no longer leads, a rebuild has been asked for, or the sink is to be resumed.
func (r *runner) follow(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the sink panicked: %v", cause)
			if r.failures[r.shard].Load() == nil { // Retries would only repeat it.
				r.node.Logger().Error("a projection's sink has panicked", "projection", r.name, "group", r.group, "panic", cause, "stack", string(debug.Stack()))
			}
		}
	}()
	stored, err := r.register(ctx)
	if err != nil {
		return err
	}
	cursor := Cursor{stored, r.shard, r.group, r}
	if cursor.Position, err = r.sink.Resume(ctx, cursor); err != nil {
		return err
	}
	var quietAt *processors.Position
	for busy, checked := time.Now(), time.Now(); r.node.IsLeader(r.group) && stored.Generation == cursor.Generation; {
		request := entity.FeedRequest{After: cursor.Position, AnyEpoch: cursor.Position.Epoch == 0}
		page, err := troupe.Read(ctx, r.node, r.journal.Feed, request, troupe.Shard(r.shard))
		if err != nil {
			return err
		}
		if len(page.Records) == 0 {
			quietAt = r.awaitNews(ctx, quietAt)
		} else if err := r.sink.Apply(ctx, cursor, page.Records); err != nil {
			return errors.Join(err, r.store(ctx, stored, cursor))
		} else {
			quietAt, busy = nil, time.Now()
		}
		r.failures[r.shard].Store(nil)
		cursor.Position = page.Next
		if time.Since(checked) < checkpointEvery {
			continue
		}
		if err := r.store(ctx, stored, cursor); err != nil || time.Since(busy) > resumeEvery {
			return err
		}
		if stored, _, err = r.stored(ctx, r.shard); err != nil {
			return err
		}
		checked = time.Now()
	}
	return nil
}

// awaitNews returns where to wait from next time. With no position, it just takes one.
func (r *runner) awaitNews(ctx context.Context, after *processors.Position) *processors.Position {
	ctx, cancel := context.WithTimeout(ctx, checkpointEvery)
	defer cancel()
	page, err := r.node.Poll(ctx, r.group, processors.Watch{After: after})
	if err != nil {
		return nil // The feed is read next, and says what is wrong.
	}
	return &page.Next
}

// confirm fails if a rebuild has been asked for since the cursor was made.
func (c Cursor) confirm(ctx context.Context) error {
	if c.runner == nil {
		return nil
	}
	stored, _, err := c.runner.stored(ctx, c.Shard)
	if err == nil && stored.Generation != c.Generation {
		return errOvertaken
	}
	return err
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
