package journal

import (
	"context"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/troupe/troupe/internal/wake"
)

// purgeDelay gathers requests, since each purge rewrites whole tables.
var purgeDelay = time.Minute

// purger rewrites the tables that still hold overwritten values. Left to
// itself, Pebble might keep those for ever.
type purger struct {
	due     chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Purge has the old values of the keys from from on, and before to, leave the
// journal's files soon after Commit.
func (d *Draft) Purge(from, to []byte) { d.purges = append(d.purges, Pair{from, to}) }

func (p *purger) prompt() { wake.Signal(p.due) }

func (j *Journal) startPurging() {
	ctx, cancel := context.WithCancel(context.Background())
	j.purger.cancel = cancel
	j.purger.running.Go(func() {
		for took := time.Duration(0); ; {
			select {
			case <-ctx.Done():
				return
			case <-j.purger.due:
			}
			if wake.After(ctx, max(purgeDelay, 20*took)) != nil { // Purging takes at most a twentieth of the time.
				return
			}
			began := time.Now()
			_ = j.use(func(db *pebble.DB) error { return j.purge(ctx, db) }) // A failure has been reported.
			took = time.Since(began)
		}
	})
}

func (j *Journal) purge(ctx context.Context, db *pebble.DB) error {
	requests, err := scan(db, []byte{purgePrefix}, []byte{purgePrefix + 1}, Limit{1 << 16, 16 << 20})
	for _, request := range requests {
		// An interrupted compaction is tried again; one that meets damage reports it.
		if err == nil && j.disk.err() == nil && db.Compact(ctx, request.Key[9:], request.Value, false) == nil && ctx.Err() == nil {
			err = db.Delete(request.Key, pebble.NoSync)
		}
		if ctx.Err() != nil {
			break
		}
	}
	if len(requests) > 0 {
		j.purger.prompt()
	}
	return err
}
