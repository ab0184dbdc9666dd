package groups

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors"
)

// sharePatience is how long a node keeps a share that no one asks about.
const sharePatience = 30 * time.Second

// holdLimit is the longest that a backup keeps writers waiting for other leaders.
func (e *Engine) holdLimit() time.Duration { return 2 * e.config.ElectionTimeout }

var errShareDropped = errors.New("the backup was given up")

// share is one node's part in a backup: the groups that it leads.
type share struct {
	id        string
	ctx       context.Context
	drop      context.CancelCauseFunc
	patience  *time.Timer
	holdLimit time.Duration
	parts     map[string]*sharePart // by group

	allHeld chan struct{} // closed once every leader in the cluster holds its log
	proceed func()        // closes it
	saving  chan struct{} // has a token while a part is saved, to spare the log's disk
}

type shareOrder struct {
	ID     string   `json:"id"`
	Groups []string `json:"groups"`
}

func (e *Engine) newShare(order shareOrder) *share {
	s := &share{
		id: order.ID, holdLimit: e.holdLimit(), parts: map[string]*sharePart{},
		allHeld: make(chan struct{}), saving: make(chan struct{}, 1),
	}
	s.ctx, s.drop = context.WithCancelCause(e.ctx)
	s.proceed = sync.OnceFunc(func() { close(s.allHeld) })
	for _, group := range order.Groups {
		s.parts[group] = newSharePart(s)
	}
	// A share that has failed stays for a while, to say why.
	s.patience = time.AfterFunc(sharePatience, func() { e.forget(s) })
	e.shares.Store(s.id, s)
	return s
}

func (e *Engine) forget(s *share) {
	s.drop(errShareDropped)
	e.shares.Delete(s.id)
}

// share finds a share, and renews its patience.
func (e *Engine) share(id string) (*share, error) {
	found, ok := e.shares.Load(id)
	if !ok {
		return nil, fmt.Errorf("%s has restarted, or has given the backup up", e.self.Node)
	}
	s := found.(*share)
	s.patience.Reset(sharePatience)
	return s, nil
}

// await waits for every part to reach a stage.
func (s *share) await(ctx context.Context, stage func(*sharePart) <-chan struct{}) error {
	for group, p := range s.parts {
		select {
		case <-stage(p):
		case <-s.ctx.Done():
			return s.failure(group)
		case <-ctx.Done():
			return errBackingUp(group, context.Cause(ctx))
		}
	}
	return nil
}

// failure names the group that dropped the share or, if none did, the one that was awaited.
func (s *share) failure(awaited string) error {
	if named, ok := errors.AsType[*processors.Error](context.Cause(s.ctx)); ok {
		return named
	}
	return errBackingUp(awaited, context.Cause(s.ctx))
}

var holdShare = defineProcedure("backup-hold", func(ctx context.Context, e *Engine, order shareOrder) (bool, error) {
	s := e.newShare(order)
	for group, p := range s.parts {
		if err := p.start(e, group); err != nil {
			s.drop(errBackingUp(group, err))
			return false, context.Cause(s.ctx)
		}
	}
	return true, s.await(ctx, func(p *sharePart) <-chan struct{} { return p.held })
})

var captureShare = defineProcedure("backup-capture", func(ctx context.Context, e *Engine, id string) (all []BackupGroup, _ error) {
	s, err := e.share(id)
	if err != nil {
		return nil, err
	}
	s.proceed()
	if err := s.await(ctx, func(p *sharePart) <-chan struct{} { return p.captured }); err != nil {
		return nil, err
	}
	for _, p := range s.parts {
		all = append(all, p.position)
	}
	return all, nil
})

type chunkOrder struct {
	ID    string `json:"id"`
	Group string `json:"group"`
}

// shareChunk is the next part of a group's snapshot. It is empty while that is
// still being saved.
type shareChunk struct {
	Data []byte `json:"data"`
	Last bool   `json:"last"`
}

var fetchShare = defineProcedure("backup-fetch", func(ctx context.Context, e *Engine, order chunkOrder) (shareChunk, error) {
	s, err := e.share(order.ID)
	if err != nil {
		return shareChunk{}, err
	}
	p, ok := s.parts[order.Group]
	if !ok {
		return shareChunk{}, fmt.Errorf("%s has not captured it", e.self.Node)
	}
	select {
	case <-p.saved:
	case <-time.After(time.Second):
		return shareChunk{}, nil
	case <-s.ctx.Done():
		return shareChunk{}, context.Cause(s.ctx)
	case <-ctx.Done():
		return shareChunk{}, context.Cause(ctx)
	}
	wake.Signal(p.wanted)
	data, err := io.ReadAll(io.LimitReader(p.archive, snapshotChunk))
	return shareChunk{Data: data, Last: len(data) < snapshotChunk}, err
})

var keepShare = defineProcedure("backup-keep", func(_ context.Context, e *Engine, id string) (bool, error) {
	_, err := e.share(id)
	return true, err
})

var dropShare = defineProcedure("backup-drop", func(_ context.Context, e *Engine, id string) (bool, error) {
	s, err := e.share(id)
	if err == nil {
		s.patience.Stop()
		e.forget(s)
	}
	return true, err
})
