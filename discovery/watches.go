package discovery

import (
	"errors"
	"time"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
)

// rewatchPause keeps a watch that fails at once from spinning.
const rewatchPause = 100 * time.Millisecond

// watch is this node's one watch of a group, for all its subscribers and its checker.
func (d *Discovery) watch(group string) {
	for d.life.Err() == nil {
		if err := d.watchFromNow(group); err != nil && !isPassing(err) && !errors.Is(err, processors.ErrCompacted) && d.life.Err() == nil {
			d.node.Logger().Warn("discovery's watch has failed, and starts afresh", "group", group, "error", err)
		}
		_ = wake.After(d.life, rewatchPause)
	}
}

func (d *Discovery) watchFromNow(group string) error {
	// The local position will do, and needs no quorum.
	answer, err := d.node.Read(d.life, &actors.Read{Group: group, Op: processors.WatchOp, Consistency: groups.Stale})
	if err != nil {
		return err
	}
	now, err := processors.Unmarshal[processors.Changes](answer)
	if err != nil {
		return err
	}
	// Anything may have changed before that position.
	d.audience.tellAll()
	d.checker.notice(group)
	for page, err := range d.node.Watch(d.life, group, processors.Watch{After: &now.Next}) {
		if err != nil {
			return err
		}
		for _, change := range page.Changes {
			if service, ok := naming.ServiceOf(change.Key); ok {
				d.audience.tell(service)
			}
			d.checker.notice(group)
		}
	}
	return nil
}
