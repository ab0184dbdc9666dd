package groups

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/troupe/troupe/internal/wal"
)

func (e *Engine) openLogs() (err error) {
	if e.ballots, err = openBallotBox(e.bolt); err != nil {
		return err
	}
	if e.wal, err = e.openWAL(); err != nil && !isDamage(err) {
		e.config.dropSnapshotDrafts() // One of them may have filled the disk.
		e.wal, err = e.openWAL()
	}
	return err
}

func (e *Engine) openWAL() (*wal.WAL, error) {
	// Segments are reclaimed whole, so they are kept no larger than a group's log.
	options := wal.Options{Synced: e.fsyncs.Observe}
	if e.config.SnapshotLogBytes < 16<<20 {
		options.SegmentSize = max(e.config.SnapshotLogBytes, 64<<10)
	}
	return wal.Open(e.config.Host.FS, filepath.Join(e.config.Dir, walDir), options)
}

// workingWAL returns the log, reopened if a write to it has failed: what such a
// log holds in memory is no longer what its disk holds.
func (e *Engine) workingWAL() (*wal.WAL, error) {
	e.walMu.Lock()
	defer e.walMu.Unlock()
	if e.wal.Err() == nil {
		return e.wal, nil
	}
	if time.Now().Before(e.nextReopen) {
		return nil, e.reopenErr
	}
	_ = e.wal.Close() // It can only repeat the failure.
	reopened, err := e.openWAL()
	if isDamage(err) {
		// It is not passed on as damage, which each replica would take for its own.
		err = fmt.Errorf("%s; restart this node, to have it refilled", err.Error())
	}
	if err != nil {
		// Each attempt reads the whole log, and every group is about to ask.
		e.reopenErr, e.nextReopen = fmt.Errorf("reopen the log: %w", err), time.Now().Add(time.Second)
		return nil, e.reopenErr
	}
	e.wal = reopened
	return reopened, nil
}
