package troupe

import (
	"context"
	"io"

	"github.com/troupe/troupe/groups"
)

// Restore writes a backup, taken with [groups.Admin.Backup], into an empty or
// missing data directory. That then opens as the only node of a new cluster with
// a higher epoch, which others enter with [Config.Join].
//
// Of config it uses Dir, ID, Cluster and Replication; the last two default to the
// backup's. After a failure no node opens the directory, and Restore can be run
// again. progress may be nil.
func Restore(ctx context.Context, config Config, r io.Reader, progress func(groups.Progress)) (groups.BackupInfo, error) {
	offline, err := config.offline()
	if err != nil {
		return groups.BackupInfo{}, err
	}
	return groups.Restore(ctx, offline, r, progress)
}

// Recover is the last resort of a cluster that has lost its quorum for good. It
// makes a stopped node the only one of a new cluster with a higher epoch, which
// others enter with [Config.Join] and empty directories. Acknowledged writes that
// had not reached this node are lost.
//
// It changes nothing, and returns [groups.ErrDeclined], unless confirm accepts the
// plan. If it is cut short after that, no node opens the directory until Recover
// has been run again. Of config it uses Dir, ID, Cluster and Replication.
func Recover(ctx context.Context, config Config, confirm func(groups.RecoveryPlan) bool) error {
	offline, err := config.offline()
	if err != nil {
		return err
	}
	return groups.Recover(ctx, offline, confirm)
}

// offline is the part of c that matters to a node that is not running.
func (c Config) offline() (groups.Config, error) {
	c = Config{Dir: c.Dir, ID: c.ID, Cluster: c.Cluster, Replication: c.Replication, Host: c.Host, Logger: c.Logger}.withDefaults()
	return groups.Config{Node: c.ID, Cluster: c.Cluster, Dir: c.Dir, Replication: c.Replication, Host: c.Host, Logger: c.Logger}, c.check()
}
