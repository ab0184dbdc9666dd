package groups

// A backup is the state of every group at one moment. The node that is asked for
// it has each leader hold its log. Once all do, that moment has come: each leader
// captures its state, lets go, and has a majority confirm that it still leads.
// So a capture has every write that was acknowledged by then, and none that began
// later. backup_share.go is the leaders' side.

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors"
)

// backupAttempts, with the pauses between them, outlasts an election.
const backupAttempts = 8

// Backup writes one consistent cut of all groups to w. Writers pause while the
// leaders capture their states, and not while those are saved or sent. After an
// error, what w was given is not a backup. progress may be nil.
func (a Admin) Backup(ctx context.Context, w io.Writer, progress func(Progress)) (BackupInfo, error) {
	c, err := a.engine.cutCluster(ctx)
	if err != nil {
		return BackupInfo{}, processors.AsError(err, processors.Unavailable)
	}
	defer c.drop(ctx)
	defer c.keep(ctx)()
	out := &backupWriter{backupStream{header: c.header, progress: progress}, w}
	if err := c.stream(ctx, out); err != nil {
		return BackupInfo{}, processors.AsError(err, processors.Unavailable)
	}
	return out.info(), nil
}

// cut is one attempt at a backup, on the node that was asked for it.
type cut struct {
	engine  *Engine
	id      string
	leaders map[string]string   // by group
	led     map[string][]string // by node
	header  backupHeader
}

func (e *Engine) cutCluster(ctx context.Context) (*cut, error) {
	for attempt := 1; ; attempt++ {
		c := &cut{engine: e, id: rand.Text(), leaders: map[string]string{}, led: map[string][]string{}}
		err := c.take(ctx)
		if err == nil {
			return c, nil
		}
		c.drop(ctx)
		// The pause varies, so that two backups whose holds have collided do not collide again.
		if attempt == backupAttempts || errors.Is(err, processors.Invalid) || wake.After(ctx, e.config.ElectionTimeout/2+mathrand.N(e.config.ElectionTimeout)) != nil {
			return nil, err
		}
	}
}

func (c *cut) take(ctx context.Context) error {
	e := c.engine
	before, err := c.readDirectory(ctx)
	if err != nil {
		return err
	}
	if err := c.findLeaders(ctx, before); err != nil {
		return err
	}
	if err := c.hold(ctx); err != nil {
		return err
	}
	info := BackupInfo{Cluster: e.config.Cluster, Epoch: e.epoch(), Time: e.config.Host.Clock.Wall().UTC()}
	if info.Groups, err = c.capture(ctx); err != nil {
		return err
	}
	after, err := c.readDirectory(ctx)
	if err != nil {
		return err
	}
	if !maps.Equal(before.Shards, after.Shards) {
		return errors.New("groups were created while the backup was being taken")
	}
	c.header = backupHeader{info, after.Replication, after.declarations()}
	return nil
}

func (c *cut) readDirectory(ctx context.Context) (*directory, error) {
	ctx, cancel := context.WithTimeout(ctx, 4*c.engine.config.ElectionTimeout)
	defer cancel()
	d, err := c.engine.refresh(ctx, Linearizable)
	if err != nil {
		return nil, errBackingUp(CatalogueGroup, err)
	}
	return d, nil
}

func errBackingUp(group string, cause error) error {
	code := processors.Unavailable
	if errors.Is(cause, errNoSnapshots) {
		code = processors.Invalid
	}
	return code.Errorf("cannot back up %s: %s", group, clean(cause))
}

// findLeaders leaves out the catalogue, since a restored cluster has a new one.
func (c *cut) findLeaders(ctx context.Context, d *directory) error {
	s := c.engine.survey(ctx, "")
	for _, group := range d.groupNames() {
		switch leader := s.leader(group); {
		case group == CatalogueGroup:
		case leader != "":
			c.leaders[group], c.led[leader] = leader, append(c.led[leader], group)
		default:
			why := "it has no leader"
			for _, node := range d.Groups[group].nodes(voter) {
				if failure := s[node][group].Error; failure != "" {
					why = "it has no leader: " + failure
				}
			}
			return errBackingUp(group, errors.New(why))
		}
	}
	return nil
}

// onLeaders makes a call of each node that leads a group, all at once.
func (c *cut) onLeaders(ctx context.Context, limit time.Duration, call func(ctx context.Context, node string) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	failures := make(chan error, len(c.led))
	for node, groups := range c.led {
		go func() {
			err := call(ctx, node)
			if _, named := errors.AsType[*processors.Error](err); err != nil && !named {
				err = errBackingUp(groups[0], fmt.Errorf("its leader, %s, does not answer: %w", node, err))
			}
			failures <- err
		}()
	}
	var first error
	for range c.led {
		first = cmp.Or(first, <-failures)
	}
	return first
}

func (c *cut) hold(ctx context.Context) error {
	return c.onLeaders(ctx, c.engine.holdLimit(), func(ctx context.Context, node string) error {
		_, err := holdShare.call(ctx, c.engine, node, shareOrder{c.id, c.led[node]})
		return err
	})
}

func (c *cut) capture(ctx context.Context) (all []BackupGroup, _ error) {
	var mu sync.Mutex
	err := c.onLeaders(ctx, sharePatience, func(ctx context.Context, node string) error {
		captured, err := captureShare.call(ctx, c.engine, node, c.id)
		mu.Lock()
		defer mu.Unlock()
		all = append(all, captured...)
		return err
	})
	slices.SortFunc(all, func(x, y BackupGroup) int { return cmp.Compare(x.Name, y.Name) })
	return all, err
}

// tell needs no answers: a leader that hears nothing drops its share in the end.
func (c *cut) tell(ctx context.Context, p procedure[string, bool]) {
	_ = c.onLeaders(ctx, c.engine.holdLimit(), func(ctx context.Context, node string) error {
		_, err := p.call(ctx, c.engine, node, c.id)
		return err
	})
}

func (c *cut) drop(ctx context.Context) { c.tell(context.WithoutCancel(ctx), dropShare) }

// keep has the leaders keep their shares, however long their turns take to come.
func (c *cut) keep(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for wake.After(ctx, sharePatience/6) == nil {
			c.tell(ctx, keepShare)
		}
	}()
	return cancel
}

func (c *cut) stream(ctx context.Context, out *backupWriter) error {
	if err := out.begin(); err != nil {
		return err
	}
	for _, g := range c.header.Groups {
		for ended := false; !ended; {
			chunk, err := c.fetch(ctx, g.Name)
			if err == nil && len(chunk.Data) > 0 {
				err = out.frame(frameChunk, chunk.Data)
			}
			if err != nil {
				return err
			}
			ended = chunk.Last
		}
		if err := out.frame(frameGroupEnd, nil); err != nil {
			return err
		}
	}
	return out.frame(frameBackupEnd, nil)
}

func (c *cut) fetch(ctx context.Context, group string) (shareChunk, error) {
	ctx, cancel := context.WithTimeout(ctx, sharePatience)
	defer cancel()
	chunk, err := fetchShare.call(ctx, c.engine, c.leaders[group], chunkOrder{c.id, group})
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return chunk, errBackingUp(group, fmt.Errorf("fetch it from %s: %w", c.leaders[group], err))
	}
	return chunk, nil
}
