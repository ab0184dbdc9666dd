package snapshots

import (
	"errors"
	"sync"
)

// ErrClosed reports the use of a Store after Close.
var ErrClosed = errors.New("the snapshot store is closed")

// fence stands before every change to a store's directory. It is held for one
// call to the file system at a time, never across a user's code, and not across
// an fsync, which changes nothing and may stall.
type fence struct {
	mu     sync.RWMutex
	closed bool
}

func (f *fence) pass(call func() error) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.closed {
		return ErrClosed
	}
	return call()
}

func (f *fence) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
}
