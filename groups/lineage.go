package groups

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/internal/wal"
	"github.com/troupe/troupe/snapshots"
)

// errDamaged is in the chain of an error that finds a replica's data wrong.
var errDamaged = errors.New("the replica's data is damaged")

func isDamage(err error) bool {
	return errors.Is(err, errDamaged) || errors.Is(err, snapshots.ErrDamaged) || errors.Is(err, wal.ErrDamaged)
}

// quarantineAfter is how often in a row a replica fails at one entry before it
// stops trying at every restart.
const quarantineAfter = 3

// lineage is what the replicas of one group on this node pass on to one another.
type lineage struct {
	// dirUser is the exited channel of the last one whose processor may use the
	// group's directory.
	dirUser atomic.Pointer[chan struct{}]
	tally   tally

	mu sync.Mutex
	ancestry
}

type ancestry struct {
	halt        *HaltError // the last failure to apply, until that entry is applied
	halts       int        // how often in a row
	damage      error      // why damaged's data cannot be used
	damaged     member
	divergences int
}

func (l *lineage) read() ancestry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ancestry
}

// standingDamage is nil once the damaged seat has been given up.
func (a ancestry) standingDamage(e *Engine, group string) error {
	if a.damage == nil {
		return nil
	}
	if self, _ := e.directory().seatOf(group, e.self); self != a.damaged {
		return nil
	}
	return a.damage
}

// bequeath records why the replica stopped.
func (r *Replica) bequeath(cause error) {
	l := r.lineage
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.halt != nil && r.applied.Load() >= l.halt.Index {
		l.halt, l.halts = nil, 0
	}
	if halt, ok := errors.AsType[*HaltError](cause); ok {
		if l.halt == nil || l.halt.skip != halt.skip {
			l.halts = 0
		}
		l.halt, l.halts = halt, l.halts+1
	} else if isDamage(cause) && r.self != (member{}) {
		l.damage, l.damaged = cause, r.self
		if errors.Is(cause, errDiverged) {
			l.divergences++
		}
	}
}

// awaitRelease holds a replica back while its group is suspended. It also holds
// back one whose predecessors all failed at one entry, until that command is
// skipped or it is time to try again anyway.
func (r *Replica) awaitRelease() error {
	past := r.lineage.read()
	var retry <-chan time.Time // nil unless quarantined
	if past.halts >= quarantineAfter {
		retry = time.After(3 * r.config.StallTimeout)
	}
	defer r.resting.Store(false)
	for reported := false; ; reported = true {
		known := r.engine.known.Load()
		var g groupRecord
		if known.directory != nil {
			g = known.Groups[r.group]
		}
		quarantined := retry != nil && !slices.Contains(g.Skips, past.halt.skip)
		switch {
		case !quarantined && g.Suspended == "":
			return nil
		case reported:
		case quarantined:
			r.report(fmt.Errorf("quarantined after %d failures: %w", past.halts, past.halt))
		default:
			r.report(errors.New("suspended for a skip; if that was cut short, ask for it again"))
		}
		r.resting.Store(g.Suspended != "")
		select {
		case <-known.outdated:
		case <-retry:
			retry = nil
		case <-r.ctx.Done():
			return context.Cause(r.ctx)
		}
	}
}

// repair trades a seat whose data is damaged for a new one, which is filled from
// the leader. It gives nothing up unless the others lead the group without it.
func (r *Replica) repair() error {
	e, past := r.engine, r.lineage.read()
	if past.standingDamage(e, r.group) == nil {
		return nil
	}
	if past.divergences > 1 {
		return fmt.Errorf("out of service until the node restarts, since a refilled replica has diverged again: %s", past.damage.Error())
	}
	if _, err := e.workingWAL(); err != nil {
		return err // A new seat could not be filled.
	}
	ctx, cancel := context.WithTimeout(r.ctx, 4*e.config.ElectionTimeout)
	defer cancel()
	if _, err := confirmLeader.call(ctx, e, e.survey(ctx, r.group).leader(r.group), r.group); err != nil {
		return fmt.Errorf("no healthy peer can replace this replica: %s", past.damage.Error())
	}
	// The catalogue's own replica may be the damaged one; the leader then answers.
	if err := reseat.submit(ctx, e, loss{Group: r.group, Member: past.damaged}); err != nil {
		return fmt.Errorf("%s; and it cannot be replaced yet: %w", past.damage.Error(), err)
	}
	if err := r.awaitDir(); err != nil {
		return err
	}
	aside, err := e.config.setAside(filepath.Join(snapshotsDir, r.group), filepath.Join(stateDir, r.group))
	r.logger.Warn("set a damaged replica aside, to fetch it again", "to", aside, "damage", past.damage)
	return err
}

// confirmLeader proves that a leader has a quorum: one that has just lost it
// does not know yet.
var confirmLeader = defineProcedure("confirm", func(_ context.Context, e *Engine, group string) (bool, error) {
	l, err := e.office(group)
	if err != nil {
		return false, err
	}
	confirmed := make(chan error, 1)
	l.confirm(false, func(_ readPoint, err error) { confirmed <- err })
	return true, <-confirmed
})

// setAside moves parts of the data directory, in order, to a new directory in it.
func (c Config) setAside(parts ...string) (aside string, err error) {
	aside = filepath.Join(c.Dir, damagedDir, time.Now().UTC().Format("20060102T150405.000000000"))
	for _, part := range parts {
		from, to := filepath.Join(c.Dir, part), filepath.Join(aside, part)
		if err := host.MakeDir(c.Host.FS, filepath.Dir(to)); err != nil {
			return aside, err
		}
		if err := c.Host.FS.Rename(from, to); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return aside, err
		}
		if err := errors.Join(c.Host.FS.SyncDir(filepath.Dir(to)), c.Host.FS.SyncDir(filepath.Dir(from))); err != nil {
			return aside, err
		}
	}
	return aside, nil
}
