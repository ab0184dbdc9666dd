package wal

import "slices"

// waiter wants to be told, without a goroutine of its own, when a change is durable.
type waiter struct {
	log    *Log
	number uint64
	done   func(error)
}

// WhenDurable is WaitDurable with a callback, which must not block.
func (l *Log) WhenDurable(index uint64, done func(error)) {
	l.when(done, func() (uint64, error) { return l.changeAt(index) })
}

// WhenSynced is Sync with a callback, which must not block.
func (l *Log) WhenSynced(done func(error)) { l.when(done, l.lastChange) }

// Synced reports whether Sync would return nil at once.
func (l *Log) Synced() bool {
	l.wal.mu.Lock()
	defer l.wal.mu.Unlock()
	return l.refusal() == nil && l.wal.durable >= l.group.lastChange
}

func (l *Log) when(done func(error), change func() (uint64, error)) {
	l.wal.mu.Lock()
	number, err := change()
	settled := err != nil
	if !settled {
		settled, err = l.fate(number)
	}
	if !settled {
		l.wal.waiters = append(l.wal.waiters, waiter{l, number, done})
	}
	l.wal.mu.Unlock()
	if settled {
		done(err)
	}
}

// announce releases mu, and tells all who wait that there is news.
func (w *WAL) announce() {
	w.progress.Broadcast()
	var calls []func()
	w.waiters = slices.DeleteFunc(w.waiters, func(each waiter) bool {
		settled, err := each.log.fate(each.number)
		if settled {
			calls = append(calls, func() { each.done(err) })
		}
		return settled
	})
	w.mu.Unlock()
	for _, call := range calls {
		call()
	}
}
