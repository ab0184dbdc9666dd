package config

import (
	"fmt"
	"iter"
	"time"

	"github.com/troupe/troupe/processors"
)

// Bounds on past revisions. The oldest go first; a present revision never does.
const (
	// HistoryWindow is counted in elapsed time from when a revision is replaced,
	// so a config that stood for a year can be brought back after a bad change.
	HistoryWindow = 30 * 24 * time.Hour
	// MaxRevisions is the most past revisions of one config.
	MaxRevisions = 100
	// MaxHistoryBytes is the most that all past revisions may weigh together.
	MaxHistoryBytes = 128 << 20

	// revisionOverhead is added to the weight of each, and so bounds their number.
	revisionOverhead = 1 << 10
	// maxExpiries bounds the work of one entry. The others expire with the next.
	maxExpiries = 256
)

// archive holds the revisions that have been replaced, and those of deletions.
type archive struct {
	// Revisions is ordered by config, then newest first.
	Revisions processors.Table[archived] `json:"revisions"`
	// Queue has a ticket for each of Revisions, in the order that they came.
	Queue   processors.Table[ticket] `json:"queue"`
	Tickets uint64                   `json:"tickets"` // ever issued
	Bytes   int                      `json:"bytes"`
}

type archived struct {
	Config Config `json:"config"`
	Ticket string `json:"ticket"` // its key in Queue
}

type ticket struct {
	Revision string        `json:"revision"` // its key in Revisions
	Due      time.Duration `json:"due"`
}

func sortable(n uint64) string { return fmt.Sprintf("%016x", n) }

func archivePrefix(k Key) string { return WatchKey(k) + "/" }

func (a *archive) of(k Key) iter.Seq2[string, archived] {
	return a.Revisions.Range(archivePrefix(k), "")
}

func (a *archive) add(c Config, now time.Duration) {
	a.Tickets++
	key, place := archivePrefix(c.Key)+sortable(^c.Revision), sortable(a.Tickets)
	a.Revisions.Set(key, archived{c, place})
	a.Queue.Set(place, ticket{key, now + HistoryWindow})
	a.Bytes += c.weight()

	count, last := 0, ""
	for key := range a.of(c.Key) {
		count, last = count+1, key
	}
	if count > MaxRevisions {
		a.drop(last)
	}
	for a.Bytes > MaxHistoryBytes {
		oldest, _ := a.oldest()
		a.drop(oldest.Revision)
	}
}

func (a *archive) drop(key string) {
	gone, _ := a.Revisions.Get(key)
	a.Revisions.Delete(key)
	a.Queue.Delete(gone.Ticket)
	a.Bytes -= gone.Config.weight()
}

func (a *archive) oldest() (ticket, bool) {
	for _, first := range a.Queue.All() {
		return first, true
	}
	return ticket{}, false
}

func (a *archive) nextExpiry() (time.Duration, bool) {
	oldest, found := a.oldest()
	return oldest.Due, found
}

func (a *archive) expire(now time.Duration) {
	for range maxExpiries {
		oldest, found := a.oldest()
		if !found || oldest.Due > now {
			return
		}
		a.drop(oldest.Revision)
	}
}

// weight stands for a revision's memory. Snapshots hold the sum, so the formula must not change.
func (c Config) weight() int {
	bytes := revisionOverhead + len(c.Content)
	for _, text := range append([]string{c.Namespace, c.Group, c.DataID, c.Type, c.App, c.Description, c.EncryptedDataKey, c.User, c.IP}, c.Tags...) {
		bytes += len(text)
	}
	return bytes
}
