package entity

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// maxLongReplays is how many a shard runs, or keeps for their entities, at once.
const maxLongReplays = 16

// errWaking is a failure that will pass by itself.
var errWaking = errors.New("its long history is being replayed")

// longReplays go on beside a shard's other work. They read only what is committed,
// so one serves whichever activation of its entity comes for it.
type longReplays[S any] struct {
	mu   sync.Mutex
	byID map[string]*longReplay[S]
}

type longReplay[S any] struct {
	advanced atomic.Pointer[time.Time]
	done     atomic.Bool // and the fields below it are set
	result   replayed[S]
	err      error
}

// recover returns an entity as the journal has it now, or errWaking.
func (s *shard[S]) recover(id string) (replayed[S], error) {
	r, resumed, err := s.replays.claim(id, s.def.spec.GiveUpAfter)
	if !resumed {
		r, err = s.def.cached(s.journal, id, latest)
	}
	if err == nil {
		err = s.replayOn(id, &r) // After a long replay too: the journal may have grown since.
	}
	if errors.Is(err, ErrLongReplay) {
		s.replays.start(id, r, func(r *replayed[S]) error { return s.replayOn(id, r) })
		return replayed[S]{}, errWaking
	}
	return r, err
}

func (s *shard[S]) replayOn(id string, r *replayed[S]) error {
	return recovering(func() error { return s.def.replay(s.journal, id, r, latest) })
}

func (all *longReplays[S]) claim(id string, patience time.Duration) (r replayed[S], found bool, err error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	switch long := all.byID[id]; {
	case long == nil:
		return r, false, nil
	case long.done.Load():
		delete(all.byID, id)
		return long.result, true, long.err
	case time.Since(*long.advanced.Load()) > patience+replayPatience:
		return r, true, fmt.Errorf("its replay has been stuck for over %v", patience)
	}
	return r, true, errWaking
}

// start calls step for as long as that returns ErrLongReplay. It does nothing if too many are running.
func (all *longReplays[S]) start(id string, from replayed[S], step func(*replayed[S]) error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.byID) >= maxLongReplays {
		maps.DeleteFunc(all.byID, func(_ string, long *longReplay[S]) bool { return long.done.Load() })
	}
	if len(all.byID) >= maxLongReplays || all.byID[id] != nil {
		return
	}
	long := &longReplay[S]{result: from, err: ErrLongReplay}
	long.advanced.Store(new(time.Now()))
	all.byID[id] = long
	go func() {
		for errors.Is(long.err, ErrLongReplay) {
			long.err = step(&long.result)
			long.advanced.Store(new(time.Now()))
		}
		long.done.Store(true)
	}()
}
