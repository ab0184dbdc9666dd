//go:build unix

package app_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

const (
	// The keys move on, so that few open writes share one: each doubles the checker's work.
	keysInUse, callsPerKey = 4, 20
	usualTimeout           = 2 * time.Second
)

// clients call the running nodes at a steady pace, whether or not earlier calls
// have returned, and record what they see.
type clients struct {
	fleet *fleet
	slack time.Duration
	began time.Time

	ctx                   context.Context
	cancel                context.CancelFunc
	calls                 sync.WaitGroup
	finishing             atomic.Bool
	acknowledged, unknown atomic.Int64
	probes                int

	mu        sync.Mutex
	entrances map[*local.Node]entrance
	history   map[string][]porcupine.Operation // by key
	versions  map[string]uint64                // the highest that was shown, for every key that was tried
	overdue   []overdueCall
}

// span is a time in the life of a node, counted from the round's start.
type span struct {
	node     string
	from, to time.Duration
}

type overdueCall struct {
	span
	way     way
	request request
}

func newClients(f *fleet, slack time.Duration) *clients {
	c := &clients{
		fleet: f, slack: slack, began: time.Now(),
		entrances: map[*local.Node]entrance{}, history: map[string][]porcupine.Operation{}, versions: map[string]uint64{},
	}
	c.ctx, c.cancel = context.WithCancel(f.t.Context())
	return c
}

func (c *clients) now() time.Duration { return time.Since(c.began) }

func (c *clients) connect(node *local.Node) {
	e := entrance{node.ID, node.HTTP, &http.Transport{MaxIdleConnsPerHost: 8}, connect(c.fleet.t, node.NATS)}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entrances[node] = e
}

func (c *clients) entrance(node *local.Node) entrance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entrances[node]
}

func (c *clients) start(random *rand.Rand, pace time.Duration) {
	// The shortest timeout ends while a healthy cluster is at work on the call.
	timeouts := []time.Duration{2 * time.Millisecond, electionTimeout / 2, usualTimeout, usualTimeout, usualTimeout}
	c.calls.Go(func() {
		for n, tick := 0, time.Tick(pace); !c.finishing.Load(); n++ {
			<-tick
			q, turn, timeout := c.invent(random, n), random.Int()/2, timeouts[random.IntN(len(timeouts))]
			c.calls.Go(func() { c.perform(q, turn, timeout) })
		}
	})
}

func (c *clients) invent(random *rand.Rand, n int) request {
	key, verbs := n/callsPerKey+random.IntN(keysInUse), []verb{get, get, get, put, cas, cas, add, remove}
	if key%3 == 0 {
		verbs = []verb{get, add} // Nothing overwrites an add that is lost, doubled, or applied though refused.
	}
	q := request{verb: verbs[random.IntN(len(verbs))], key: fmt.Sprint("key", key), value: random.Int64N(1e12)}
	switch heads := random.IntN(2) == 0; {
	case q.verb == get && heads:
		q.consistency = groups.Lease
	case q.verb == get:
		q.consistency = groups.Linearizable
	case heads:
		q.once = fmt.Sprint("call-", n)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	q.version = c.versions[q.key]
	return q
}

// perform makes one operation of a request. Under an idempotency key, that lasts
// until some node settles it, and a repeat must get the same outcome.
func (c *clients) perform(q request, turn int, timeout time.Duration) {
	throughNextNode := func(timeout time.Duration) outcome {
		nodes := c.fleet.nodes()
		if turn++; len(nodes) == 0 {
			return outcome{Fate: refused}
		}
		return c.attempt(c.entrance(nodes[turn%len(nodes)]), []way{overHTTP, overNATS}[turn/len(nodes)%2], q, timeout)
	}
	began, got := c.now(), throughNextNode(timeout)
	for q.once != "" && got.Fate == open && c.ctx.Err() == nil {
		if c.now()-began > patience {
			c.fleet.t.Errorf("%v, first sent at %v, was never settled", q, began)
			break
		}
		if again := throughNextNode(usualTimeout); again.settled() {
			got = again
		} else {
			time.Sleep(electionTimeout / 2)
		}
	}
	c.record(q, got, began)
	if q.once != "" && got.settled() && turn%5 == 0 {
		if again := throughNextNode(usualTimeout); again.settled() && again != got {
			c.fleet.t.Errorf("%v gave %+v, and at %v its repeat gave %+v", q, got, c.now(), again)
		}
	}
}

func (c *clients) attempt(e entrance, w way, q request, timeout time.Duration) outcome {
	began := c.now()
	ctx, cancel := context.WithTimeout(c.ctx, timeout+c.slack)
	defer cancel()
	result, err := e.send(ctx, w, q, timeout)
	if errors.Is(err, context.DeadlineExceeded) {
		c.mu.Lock()
		c.overdue = append(c.overdue, overdueCall{span{e.node, began, began + timeout}, w, q})
		c.mu.Unlock()
	}

	got := outcome{Fate: answered}
	if err == nil {
		if err := json.Unmarshal(result, &got, json.RejectUnknownMembers(true)); err != nil {
			c.fleet.t.Errorf("%v through %s gave %s: %v", q, e.node, result, err)
		}
		return got
	}
	switch failure := processors.AsError(err, processors.Unknown); {
	case errors.Is(failure, kv.ErrVersionMismatch):
		return outcome{Fate: rejected}
	case failure.Code == processors.Unknown && q.verb != get:
		c.unknown.Add(1)
		return outcome{Fate: open}
	case !slices.Contains([]processors.Code{processors.Unknown, processors.Unavailable, processors.Overloaded}, failure.Code):
		c.fleet.t.Errorf("%v through %s over %s: %v", q, e.node, w, failure)
	}
	return outcome{Fate: refused}
}

// record leaves out a refused call: if it had an effect, no order explains what follows.
func (c *clients) record(q request, got outcome, began time.Duration) {
	op := porcupine.Operation{Input: q, Output: got, Call: int64(began), Return: int64(c.now())}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.versions[q.key] = max(c.versions[q.key], got.Version)
	switch {
	case got.Fate == refused:
		return
	case got.Fate == open:
		op.Return = math.MaxInt64
	case got.Fate == answered && q.verb != get:
		c.acknowledged.Add(1)
	}
	op.ClientId = len(c.history[q.key]) // It has a row of the picture to itself.
	c.history[q.key] = append(c.history[q.key], op)
}

// ask makes one attempt, which is to be answered.
func (c *clients) ask(e entrance, w way, q request) error {
	began, got := c.now(), c.attempt(e, w, q, usualTimeout)
	if c.record(q, got, began); got.Fate != answered {
		return fmt.Errorf("%v through %s over %s is %s", q, e.node, w, got.Fate)
	}
	return nil
}

// awaitService returns once each of the nodes has taken a write and a read, each way.
func (c *clients) awaitService(ids []string, ways ...way) {
	c.fleet.t.Helper()
	for _, id := range ids {
		for _, w := range ways {
			testenv.Eventually(c.fleet.t, func() error {
				c.probes++
				e := c.entrance(c.fleet.node(id))
				if err := c.ask(e, w, request{verb: put, key: c.probe(), value: 1}); err != nil {
					return err
				}
				return c.ask(e, w, request{verb: get, key: c.probe(), consistency: groups.Linearizable})
			})
		}
	}
}

// probe is the key that awaitService wrote last.
func (c *clients) probe() string { return fmt.Sprint("probe", c.probes) }

// ambush opens connections to a node that is about to be paused. Its result reads
// the last probe on each, so that those reads are the first thing the node wakes to.
func (c *clients) ambush(node *local.Node) (spring func()) {
	entrances := slices.Repeat([]entrance{c.entrance(node)}, 16)
	for i := range entrances {
		entrances[i].http = &http.Transport{}
		c.attempt(entrances[i], overHTTP, request{verb: get, key: "any", consistency: groups.Stale}, usualTimeout) // It needs no quorum.
	}
	return func() {
		for i, e := range entrances {
			q := request{verb: get, key: c.probe(), consistency: []groups.Consistency{groups.Lease, groups.Linearizable}[i%2]}
			c.calls.Go(func() { _ = c.ask(e, overHTTP, q) }) // Only a wrong answer is a failure.
		}
	}
}

// finish waits for the calls in flight, and then reads every key.
func (c *clients) finish() {
	c.finishing.Store(true)
	c.calls.Wait()
	nodes := c.fleet.nodes()
	for i, key := range slices.Sorted(maps.Keys(c.versions)) {
		testenv.Eventually(c.fleet.t, func() error {
			return c.ask(c.entrance(nodes[i%len(nodes)]), overHTTP, request{verb: get, key: key, consistency: groups.Linearizable})
		})
	}
}

func (c *clients) abandon() {
	c.finishing.Store(true)
	c.cancel()
	c.calls.Wait()
}
