package nacosapi

import (
	"context"
	"crypto/md5"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
)

const (
	// maxListened is the most configs that one connection or long poll listens to.
	maxListened = 10_000

	// keysPerRead fit in a payload, even with the longest names.
	keysPerRead = 400
	// reminderWindow is how long after a change a client that has not caught up
	// is told again. The Go client forgets a notice that overtakes an answer.
	reminderWindow = 3 * time.Second
	retryInterval  = time.Second
)

// holding is the version of a config that a client has. A missing one has no MD5.
type holding struct {
	configName
	MD5 string `json:"md5"`
}

// listeners tells those who listen to a config of its changes, from one watch.
//
// A listener enrols before it compares, and compares by a linearizable read. So
// a change is either in that read or still to come from the watch, however far
// this node lags. The watch only casts doubt, which a new comparison settles.
type listeners struct {
	node  *troupe.Node
	limit int // on count

	mu    sync.Mutex
	byKey map[string]map[enrolment]struct{} // by config.WatchKey
	count int
}

type enrolment struct {
	listener *listener
	name     configName
}

// listener is one connection or long poll. Its maps are under the lock of all.
type listener struct {
	all     *listeners
	stirred chan struct{}
	held    map[configName]string // MD5s; nil once closed
	doubts  map[configName]time.Time
}

func newListeners(node *troupe.Node, limit int) *listeners {
	return &listeners{node: node, limit: limit, byKey: map[string]map[enrolment]struct{}{}}
}

// follow runs until ctx ends. Whatever ends a watch, such as processors.ErrCompacted,
// may have hidden changes, so each new one begins by doubting everything.
func (ls *listeners) follow(ctx context.Context) {
	for pause := time.Duration(0); wake.After(ctx, pause) == nil; {
		pause = retryInterval
		begun := false
		for page, err := range ls.node.Watch(ctx, configGroup, processors.Watch{}) {
			if err != nil {
				ls.node.Logger().Debug("the watch for Nacos listeners starts again", "error", err)
				break
			}
			ls.doubt(page.Changes, !begun)
			begun = true
		}
	}
}

func (ls *listeners) doubt(changes []processors.Change, everything bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	var keys []string
	if everything {
		keys = slices.Collect(maps.Keys(ls.byKey))
	}
	for _, change := range changes {
		keys = append(keys, change.Key)
	}
	now := time.Now()
	for _, key := range keys {
		for e := range ls.byKey[key] {
			e.listener.doubts[e.name] = now
			wake.Signal(e.listener.stirred)
		}
	}
}

func (ls *listeners) open() *listener {
	return &listener{ls, make(chan struct{}, 1), map[configName]string{}, map[configName]time.Time{}}
}

// listen adds configs to those listened to, and returns the ones that differ already.
func (l *listener) listen(ctx context.Context, holdings []holding) ([]configName, error) {
	// No config can have such a name, and to refuse it would silence the rest of its batch.
	holdings = slices.DeleteFunc(holdings, func(h holding) bool { return h.key().Validate() != nil })
	if err := l.enrol(holdings); err != nil {
		return nil, err
	}
	return l.all.differing(ctx, holdings)
}

func (l *listener) enrol(holdings []holding) error {
	ls := l.all
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l.held == nil {
		return errEnded
	}
	for _, h := range holdings {
		switch _, enrolled := l.held[h.configName]; {
		case len(h.MD5) > 2*md5.Size:
			return processors.Invalid.Errorf("%.80q is not an MD5", h.MD5)
		case enrolled:
		case len(l.held) >= maxListened:
			return processors.TooLarge.Errorf("a client may listen to %d configs", maxListened)
		case ls.count >= ls.limit:
			return processors.Overloaded.Errorf("this node's clients already listen to %d configs", ls.limit)
		default:
			key := config.WatchKey(h.key())
			if ls.byKey[key] == nil {
				ls.byKey[key] = map[enrolment]struct{}{}
			}
			ls.byKey[key][enrolment{l, h.configName}] = struct{}{}
			ls.count++
		}
		l.held[h.configName] = h.MD5
	}
	return nil
}

func (l *listener) cancel(holdings []holding) {
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	for _, h := range holdings {
		l.drop(h.configName)
	}
}

func (l *listener) close() {
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	for name := range l.held {
		l.drop(name)
	}
	l.held = nil
}

func (l *listener) drop(name configName) {
	if _, enrolled := l.held[name]; !enrolled {
		return
	}
	ls, key := l.all, config.WatchKey(name.key())
	if delete(ls.byKey[key], enrolment{l, name}); len(ls.byKey[key]) == 0 {
		delete(ls.byKey, key)
	}
	ls.count--
	delete(l.held, name)
	delete(l.doubts, name)
}

// next waits until some configs differ from what the client holds. It rides out
// a lost quorum, and returns nil only when ctx ends.
func (l *listener) next(ctx context.Context) []configName {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-l.stirred:
		case <-l.reminder():
		}
		holdings, doubts := l.takeDoubts()
		changed, err := l.all.differing(ctx, holdings)
		if err == nil {
			recent := map[configName]time.Time{}
			for _, name := range changed {
				if time.Since(doubts[name]) < reminderWindow {
					recent[name] = doubts[name]
				}
			}
			doubts = recent
		}
		if l.keepDoubts(doubts); len(changed) > 0 {
			return changed
		}
	}
}

func (l *listener) reminder() <-chan time.Time {
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	if len(l.doubts) == 0 {
		return nil
	}
	return time.After(retryInterval)
}

func (l *listener) takeDoubts() (holdings []holding, doubts map[configName]time.Time) {
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	doubts, l.doubts = l.doubts, map[configName]time.Time{}
	for name := range doubts {
		holdings = append(holdings, holding{name, l.held[name]})
	}
	return holdings, doubts
}

func (l *listener) keepDoubts(doubts map[configName]time.Time) {
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	for name, since := range doubts {
		if _, enrolled := l.held[name]; enrolled && l.doubts[name].IsZero() {
			l.doubts[name] = since
		}
	}
}

func (ls *listeners) differing(ctx context.Context, holdings []holding) (changed []configName, err error) {
	for part := range slices.Chunk(holdings, keysPerRead) {
		present, err := troupe.Read(ctx, ls.node, config.MD5s, config.MD5sRequest{Keys: mapped(part, holding.key)})
		if err != nil {
			return nil, err
		}
		for i, h := range part {
			if h.MD5 != present.MD5s[i] {
				changed = append(changed, h.configName)
			}
		}
	}
	return changed, nil
}

func mapped[From, To any](all []From, convert func(From) To) []To {
	converted := make([]To, len(all))
	for i, one := range all {
		converted[i] = convert(one)
	}
	return converted
}
