package groups

import (
	"context"
	"errors"
	"slices"

	"github.com/troupe/troupe/processors"
)

var errLost = errors.New("the group's data was lost in a recovery; restore a backup, or have the group recreated empty")

// awaitRecreation holds back the replica of a lost group: started empty, it
// would answer as if nothing had ever been written.
func (r *Replica) awaitRecreation() error {
	for known := r.engine.known.Load(); known.Groups[r.group].Lost; known = r.engine.known.Load() {
		r.report(errLost)
		if err := r.await(known.outdated); err != nil {
			return err
		}
	}
	return nil
}

var recreate = defineAmendment("recreate", func(d *directory, group string) error {
	g, err := d.group(group)
	if err != nil {
		return err
	}
	if !g.Lost {
		return processors.Rejected.Errorf("%s is not lost", group)
	}
	// No seat has been taken up, so the voters of today can be the founders.
	g.Seats = slices.DeleteFunc(slices.Clone(g.Seats), func(s seat) bool { return s.Role == leaving })
	g.Lost, g.Founders, g.Moved = false, g.voterMembers(), d.Revision
	d.Groups[group] = g
	return nil
})

// Recreate starts one group that a recovery has lost again, empty. It refuses any other.
func (a Admin) Recreate(ctx context.Context, group string) error {
	if err := recreate.submit(ctx, a.engine, group); err != nil {
		return processors.AsError(err, processors.Unavailable)
	}
	return nil
}
