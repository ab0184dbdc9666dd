package groups

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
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
