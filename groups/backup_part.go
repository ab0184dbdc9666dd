package groups

import (
	"context"
	"errors"
	"io"
	"path/filepath"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/snapshots"
)

// outgoingDir holds the snapshots that are being saved for backups.
const outgoingDir = "outgoing"

var errHoldExpired = errors.New("the other leaders did not hold their logs in time")

// sharePart takes one group through a backup. Its failure drops the share.
type sharePart struct {
	share *share
	// These are closed in turn.
	held, captured, saved chan struct{}
	position              BackupGroup // once captured
	archive               io.Reader   // once saved
	wanted                chan struct{}
}

func newSharePart(s *share) *sharePart {
	return &sharePart{
		share: s, held: make(chan struct{}), captured: make(chan struct{}), saved: make(chan struct{}),
		wanted: make(chan struct{}, 1),
	}
}

// start runs the part on a goroutine of the replica, which keeps the processor open.
func (p *sharePart) start(e *Engine, group string) error {
	l, err := e.office(group)
	if err != nil {
		return err
	}
	if !isClosed(l.opened) {
		return errors.New("its leader has only just been elected")
	}
	errand := func() error {
		l.replica.guard(func(err error) { p.share.drop(errBackingUp(group, err)) }, func() error { return p.run(l) })
		return nil
	}
	select {
	case l.errands <- errand:
		return nil
	case <-l.ctx.Done():
		return context.Cause(l.ctx)
	}
}

func (p *sharePart) run(l *leadership) error {
	c, err := p.capture(l)
	if err != nil {
		return err
	}
	// Had there been a later leader, it could have acknowledged writes that c lacks.
	if err := l.awaitConfirmation(); err != nil {
		return err
	}
	p.position = BackupGroup{Name: l.replica.group, Index: c.index, Term: c.term}
	close(p.captured)

	snapshot, err := p.save(l.replica, c)
	if err != nil {
		return err
	}
	archive, pipe := io.Pipe()
	p.archive = archive
	go p.send(snapshot, pipe)
	close(p.saved)
	return nil
}

func (p *sharePart) capture(l *leadership) (c *capture, failure error) {
	r := l.replica
	ctx, cancel := context.WithTimeoutCause(p.share.ctx, p.share.holdLimit, errHoldExpired)
	defer cancel()
	release, err := l.hold(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	close(p.held)
	select {
	case <-p.share.allHeld:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-l.ctx.Done():
		return nil, context.Cause(l.ctx)
	}
	r.exclusively(func(err error) { failure = err }, func() (err error) {
		if c, err = r.machine.capture(0); c == nil && err == nil {
			return errors.New("its leader is still replaying the log")
		}
		return err
	})
	return c, failure
}

// save returns a snapshot whose files have no names, and so go when it is closed.
func (p *sharePart) save(r *Replica, c *capture) (*snapshots.Snapshot, error) {
	s, config := p.share, r.engine.config
	select {
	case s.saving <- struct{}{}:
		defer func() { <-s.saving }()
	case <-s.ctx.Done():
		return nil, context.Cause(s.ctx)
	case <-r.ctx.Done():
		return nil, r.notRunning()
	}
	if durable, ok := r.machine.processor.(processors.Durable); ok {
		if err := durable.Flush(); err != nil {
			return nil, err
		}
	}
	if err := processors.CheckName("backup", s.id); err != nil {
		return nil, err
	}
	dir := filepath.Join(config.Dir, outgoingDir, s.id+"-"+r.group)
	defer func() { _ = config.Host.FS.RemoveAll(dir) }() // Failing that, the next Open does.
	store, err := snapshots.OpenStore(config.Host.FS, dir)
	if err != nil {
		return nil, err
	}
	interrupt := func() { _ = store.Close() }
	defer context.AfterFunc(s.ctx, interrupt)()
	defer context.AfterFunc(r.ctx, interrupt)()
	if _, err := store.Save(c.index, c.term, c.Captured); err != nil {
		return nil, err
	}
	return store.Latest()
}

// send takes no buffers until the group's turn has come.
func (p *sharePart) send(snapshot *snapshots.Snapshot, pipe *io.PipeWriter) {
	ctx := p.share.ctx
	defer snapshot.Close()
	context.AfterFunc(ctx, func() { pipe.CloseWithError(context.Cause(ctx)) })
	select {
	case <-p.wanted:
		_, err := snapshot.WriteTo(pipe)
		pipe.CloseWithError(err)
	case <-ctx.Done():
	}
}
