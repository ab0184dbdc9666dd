package groups

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// exitGrace is how long a stopped replica's processor gets to return before it
// is abandoned.
const exitGrace = time.Second

const (
	// flushGrace is exitGrace, at Close, for a processor that has a directory to flush.
	flushGrace = 8 * time.Second
	// closePatience is how long Close waits for a disk.
	closePatience = flushGrace + 2*time.Second
)

// Close stops every replica and releases the data directory. It abandons a
// processor or a disk that does not return, but while that may still write to
// the directory, the directory stays locked.
func (e *Engine) Close() error {
	closed := make(chan error, 1)
	go func() { closed <- e.shutDown() }()
	select {
	case err := <-closed:
		return err
	case <-time.After(closePatience):
		go e.transport.Close()
		return errors.New("the disk is stuck; the data directory stays locked until it returns")
	}
}

func (e *Engine) shutDown() error {
	e.mu.Lock()
	e.cancel(ErrClosed)
	replicas := slices.Collect(maps.Values(e.replicas))
	e.mu.Unlock()
	e.fences.Wait()
	e.transport.Close()

	awaitEach(replicas, flushGrace, (*Replica).dirFree)
	awaitEach(replicas, exitGrace, func(r *Replica) <-chan struct{} { return r.exited })
	err := e.wal.Close()
	writers := slices.DeleteFunc(replicas, func(r *Replica) bool { return isClosed(r.dirFree()) })
	if len(writers) == 0 {
		return errors.Join(err, e.bolt.Close())
	}
	go func() {
		for _, r := range writers {
			<-r.dirFree()
		}
		_ = e.bolt.Close()
	}()
	return errors.Join(err, fmt.Errorf("the processor of %s is stuck; the data directory stays locked until it returns", writers[0].group))
}

func awaitEach(replicas []*Replica, patience time.Duration, done func(*Replica) <-chan struct{}) {
	grace, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for _, r := range replicas {
		select {
		case <-done(r):
		case <-grace.Done():
		}
	}
}
