package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/troupe/troupe/internal/wal"
	"github.com/troupe/troupe/processors"
)

// ErrDeclined says that a recovery's plan was not confirmed.
var ErrDeclined = errors.New("the recovery was declined, and has changed nothing")

const recoveryKey = "recovery"

// recovery is all that a recovery decides. It is stored before anything changes,
// so that one which is cut short can be finished.
type recovery struct {
	Plan  RecoveryPlan `json:"plan"`
	Birth rebirth      `json:"birth"`
}

// Recover makes a cluster of one from a stopped node's data. The root package's
// Recover explains it.
func Recover(ctx context.Context, config Config, confirm func(RecoveryPlan) bool) error {
	bolt, id, err := config.reserveForRecovery()
	if err != nil {
		return fmt.Errorf("data directory %s: %w", config.Dir, err)
	}
	defer bolt.Close()
	logs, err := wal.Open(config.Host.FS, filepath.Join(config.Dir, walDir), wal.Options{})
	if err != nil {
		return err
	}
	defer logs.Close()

	var r recovery
	if id.Unfinished == recovering {
		r, _, err = loadValue[recovery](bolt, recoveryKey)
		r.Plan.Resumed = true
	} else {
		r, err = config.planRecovery(ctx, bolt, id, logs)
	}
	if err != nil {
		return err
	}
	shown := r.Plan
	shown.Groups = slices.Clone(shown.Groups)
	if !confirm(shown) {
		return ErrDeclined
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := storeValue(bolt, recoveryKey, r); err != nil {
		return err
	}
	id.Unfinished = recovering // From here on, the logs are no longer the old cluster's.
	if err := storeValue(bolt, identityKey, id); err != nil {
		return err
	}
	if err := config.rewriteGroups(r, logs); err != nil {
		return err
	}
	if err := r.Birth.commit(bolt, logs); err != nil {
		return err
	}
	config.Logger.Warn("recovered by force, as a cluster of one", "node", r.Plan.Node, "epoch", r.Plan.Epoch, "lost", r.Plan.LostGroups())
	return nil
}

// reserveForRecovery locks a directory that has been in a cluster, and creates nothing.
func (c Config) reserveForRecovery() (bolt boltStore, id identity, err error) {
	errNothing := processors.Invalid.Errorf("it holds no cluster's data to recover")
	entries, err := c.Host.FS.ReadDir(c.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return bolt, id, err
	}
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == boltFile }) {
		return bolt, id, errNothing
	}
	if bolt, err = openBolt(c.Host.FS, c.Dir); err != nil {
		return bolt, id, err
	}
	if id, _, err = loadValue[identity](bolt, identityKey); err == nil && id.Charter == nil {
		err = errNothing
	}
	if err == nil {
		_, err = claim(bolt, c)
	}
	if err != nil {
		_ = bolt.Close()
	}
	return bolt, id, err
}

func (c Config) planRecovery(ctx context.Context, bolt boltStore, id identity, logs *wal.WAL) (r recovery, err error) {
	old, found, err := loadValue[*directory](bolt, directoryKey)
	if !found {
		return r, cmp.Or(err, fmt.Errorf("%s is damaged: it has no directory", boltFile))
	}
	if !old.has(id.Member) {
		// It has data but no seats, so every group would pass for lost, and be deleted.
		return r, processors.Rejected.Errorf("this data directory of %s was removed from its cluster: recover a member, or restore a backup", id.Member.Node)
	}
	ballots, err := openBallotBox(bolt)
	if err != nil {
		return r, err
	}
	self := id.Member.Node
	if r.Birth, err = c.newRebirth(self, id.Cluster, id.Charter.Epoch, cmp.Or(c.Replication, old.Replication), old.declarations()); err != nil {
		return r, err
	}
	r.Plan = RecoveryPlan{
		Node: self, Cluster: id.Cluster, Epoch: r.Birth.Identity.Charter.Epoch,
		Abandoned: slices.DeleteFunc(old.nodeIDs(), func(node string) bool { return node == self }),
	}
	for _, name := range old.groupNames() {
		if name == CatalogueGroup {
			continue
		}
		found, err := c.examine(name, old, id.Member, ballots.get(name), logs.Log(name))
		if isDamage(err) { // It must not stand in the way of the other groups.
			found, err = RecoveredGroup{Name: name, Lost: clean(err)}, nil
		}
		if err = cmp.Or(context.Cause(ctx), err); err != nil {
			return r, fmt.Errorf("examine %s: %w", name, err)
		}
		r.Plan.Groups = append(r.Plan.Groups, found)
		r.Birth.Directory.Groups[name] = inherit(r.Birth.Directory.Groups[name], old.Groups[name], found)
	}
	return r, nil
}

// inherit gives a group's new record what its log needs of the old one.
func inherit(g, old groupRecord, found RecoveredGroup) groupRecord {
	if g.Lost = found.Lost != ""; g.Lost {
		return g
	}
	g.Founders = old.Founders
	// The indexes past this node's log will be those of other commands.
	g.Skips = slices.DeleteFunc(slices.Clone(old.Skips), func(s skip) bool { return s.Index > found.Index })
	return g
}

// rewriteGroups may be repeated.
func (c Config) rewriteGroups(r recovery, logs *wal.WAL) error {
	// After a power cut, a Durable processor's disk may be ahead of the log, and
	// would take new entries for ones that it has. Snapshot and log rebuild it.
	aside := []string{stateDir}
	for _, name := range append(r.Plan.LostGroups(), CatalogueGroup) {
		aside = append(aside, filepath.Join(snapshotsDir, name))
		if err := logs.Log(name).DropFrom(1); err != nil {
			return err
		}
	}
	if _, err := c.setAside(aside...); err != nil {
		return err
	}
	for _, g := range r.Plan.Groups {
		if g.Lost != "" {
			continue
		}
		if err := c.rewriteGroup(g, r.Birth, logs.Log(g.Name)); err != nil {
			return fmt.Errorf("recover %s: %w", g.Name, err)
		}
	}
	return nil
}

func (c Config) rewriteGroup(g RecoveredGroup, birth rebirth, log *wal.Log) error {
	snapshot, err := c.loadLedger(g.Name, newLedger(groupRecord{}))
	if err != nil {
		return err
	}
	if err := alignLog(log, snapshot); err != nil {
		return err
	}
	return birth.takeOver(g.Name, log, g.Index, g.Term)
}
