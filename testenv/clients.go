package testenv

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
)

const (
	// Half of the clients write and half read, so that a node whose writes hang
	// is still read from. Each half has one for every node that there can be.
	clientCount = 2 * maxNodes
	// thinkTime keeps a history short enough to check, however fast the machine.
	thinkTime = 16 * time.Millisecond

	longestTimeout = 700 * time.Millisecond
	// lateness is how long past its deadline a call may take, on a busy machine.
	lateness = 2 * time.Second
)

// subject is a Workload and its Spec.
type subject struct {
	Workload
	spec processors.Spec
}

// clients call every running node, and keep the history.
type clients struct {
	cluster    *Cluster
	subjects   []subject
	violations *violations
	began      time.Time

	lastID       atomic.Uint64
	acknowledged atomic.Int64 // writes
	accepted     atomic.Bool  // one of them was not rejected
	running      sync.WaitGroup

	mu       sync.Mutex
	history  []attempt
	underWay map[*attempt]struct{}
}

// attempt is one call, from the outside.
type attempt struct {
	Call
	client      int
	node, group string
	id, after   callID // of a command, and of the one that its sender sent just before
	key         string
	keyExpires  time.Time // a repeat may be applied late, so none is made near this time
	consistency groups.Consistency
	timeout     time.Duration

	began, ended time.Duration
	err          error   // nil if it got an outcome
	outcome      outcome // which may be a rejection
	position     int     // at which a query was answered
}

func (a *attempt) String() string {
	return fmt.Sprintf("%s.%s %.80s through %s at %v", a.group, a.Op, a.Data, a.node, a.began.Round(time.Microsecond))
}

func (cs *clients) start(ctx context.Context, seed uint64) {
	for client := range clientCount {
		random := rand.New(rand.NewPCG(seed, uint64(client)+1<<32))
		cs.running.Go(func() {
			for ctx.Err() == nil {
				time.Sleep(time.Duration(random.Int64N(int64(thinkTime))))
				if nodes := cs.cluster.Nodes(); len(nodes) > 0 {
					cs.act(nodes[client/2%len(nodes)], cs.invent(client, client%2 == 1, random), random)
				}
			}
		})
	}
}

// invent makes up a query or a command, if the workloads have one.
func (cs *clients) invent(client int, query bool, random *rand.Rand) attempt {
	a := attempt{client: client}
	s := cs.subjects[random.IntN(len(cs.subjects))]
	a.Call = s.Next(random)
	for tries := 0; a.IsQuery != query && tries < 16; tries++ {
		a.Call = s.Next(random)
	}
	if a.Call.err != nil {
		cs.violations.add("the workload of %s made a bad call: %v", s.spec.Name, a.Call.err)
	}
	if a.group = s.spec.Group(s.spec.ShardOf(a.ShardKey)); a.ShardKey == "" {
		a.group = s.spec.Group(random.IntN(s.spec.Shards))
	}
	a.timeout = pick(random, time.Millisecond, 100*time.Millisecond, 200*time.Millisecond, 200*time.Millisecond, longestTimeout)
	if a.IsQuery {
		a.consistency = pick(random, groups.Linearizable, groups.Linearizable, groups.Lease, groups.Lease, groups.Stale)
		if random.IntN(8) > 0 {
			a.timeout = 15 * time.Millisecond // While it waits for one group, it would miss another's deposed leader.
		}
	} else if a.id = callID(cs.lastID.Add(1)); random.IntN(3) == 0 {
		a.key, a.keyExpires = fmt.Sprint("key-", a.id), time.Now().Add(s.spec.KeyWindow)
	}
	return a
}

// act makes a call. One with a key is repeated through any node while its
// outcome is unknown, and now and then after it is known.
func (cs *clients) act(node *troupe.Node, a attempt, random *rand.Rand) {
	for range 3 {
		send := cs.callFromGo
		if random.IntN(4) == 0 {
			send = cs.sendToRouter
		}
		err := send(node, a)().err
		nodes := cs.cluster.Nodes()
		if time.Until(a.keyExpires) < overtime || len(nodes) == 0 || !errors.Is(err, processors.Unknown) && random.IntN(4) > 0 {
			return
		}
		node = pick(random, nodes...)
	}
}

// burst sends so many commands at once that several batches are under way.
func (cs *clients) burst(node *troupe.Node, random *rand.Rand) {
	var replies []func() *attempt
	last := map[string]callID{}
	for range 300 {
		a := cs.invent(clientCount+1+len(replies), false, random)
		if a.timeout = longestTimeout; !a.IsQuery {
			a.after, last[a.group] = last[a.group], a.id
		}
		replies = append(replies, cs.sendToRouter(node, a))
	}
	cs.running.Go(func() {
		for _, await := range replies {
			await()
		}
	})
}

// command makes one of the workloads' commands to a group, if they have any.
func (cs *clients) command(node *troupe.Node, group string, random *rand.Rand) error {
	for range 100 * len(cs.subjects) {
		if a := cs.invent(clientCount, false, random); a.group == group && !a.IsQuery {
			a.timeout = longestTimeout
			return cs.callFromGo(node, a)().err
		}
	}
	return nil
}

// query makes one of the witness's own queries.
func (cs *clients) query(node *troupe.Node, group, op string, c groups.Consistency) *attempt {
	return cs.callFromGo(node, attempt{Call: Call{Op: op, IsQuery: true}, client: clientCount, group: group, consistency: c, timeout: longestTimeout})()
}

func (a *attempt) write() *actors.Write {
	return &actors.Write{Group: a.group, Op: a.Op, Data: a.id.before(a.Data), Key: a.key}
}

func (a *attempt) read() *actors.Read {
	return &actors.Read{Group: a.group, Op: a.Op, Data: a.Data, Consistency: a.consistency}
}

// callFromGo and sendToRouter begin an attempt, and return the way to its end.
func (cs *clients) callFromGo(node *troupe.Node, a attempt) (await func() *attempt) {
	cs.begin(node, &a)
	return func() *attempt {
		ctx, cancel := context.WithTimeout(context.Background(), a.timeout)
		defer cancel()
		if a.IsQuery {
			return cs.end(&a)(node.Read(ctx, a.read()))
		}
		return cs.end(&a)(node.Write(ctx, a.write()))
	}
}

func (cs *clients) sendToRouter(node *troupe.Node, a attempt) (await func() *attempt) {
	write, read := a.write(), a.read()
	write.Timeout, read.Timeout = a.timeout, a.timeout
	var message any = write
	if a.IsQuery {
		message = read
	}
	cs.begin(node, &a)
	future := node.System().Root.RequestFuture(node.Router(), message, a.timeout+lateness)
	return func() *attempt {
		result, err := future.Result()
		if reply, ok := result.(*actors.Reply); ok {
			return cs.end(&a)(reply.Data, reply.Err)
		}
		if errors.Is(err, actor.ErrDeadLetter) {
			return cs.end(&a)(nil, processors.Unavailable.Errorf("the router has stopped"))
		}
		return cs.end(&a)(nil, processors.Unknown.Errorf("no reply: %v", err))
	}
}

func (cs *clients) begin(node *troupe.Node, a *attempt) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	a.node, a.began = node.ID(), time.Since(cs.began)
	cs.underWay[a] = struct{}{}
}

func (cs *clients) end(a *attempt) func([]byte, error) *attempt {
	return func(data []byte, err error) *attempt {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		switch a.ended = time.Since(cs.began); {
		case a.IsQuery && err == nil:
			a.position, a.outcome = decodeAnswer(data)
		case !a.IsQuery && (err == nil || errors.Is(err, processors.Rejected)):
			a.outcome = outcomeOf(data, err)
			cs.acknowledged.Add(1)
			cs.accepted.CompareAndSwap(false, err == nil)
		case errors.Is(err, processors.Rejected): // A query's own error comes as an answer.
			a.err = err
			cs.violations.add("alarm: %v was told %v", a, err)
		default:
			a.err = err
		}
		if late := a.ended - a.began - a.timeout; late >= lateness {
			cs.violations.add("late: %v came back %v after its deadline: %v", a, late.Round(time.Millisecond), err)
		}
		delete(cs.underWay, a)
		cs.history = append(cs.history, *a)
		return a
	}
}

// outlast waits for the calls that are under way, so that none can owe its
// return to the end of a fault.
func (cs *clients) outlast() {
	now := time.Since(cs.began)
	for {
		var overdue *attempt
		cs.mu.Lock()
		for a := range cs.underWay {
			if a.began < now {
				overdue = a
			}
		}
		cs.mu.Unlock()
		if overdue == nil {
			return
		}
		if time.Since(cs.began) > now+longestTimeout+lateness {
			cs.violations.add("late: %v has not come back %v after its deadline", overdue, lateness)
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// tally counts the reads that were answered, and the calls that failed by their codes.
func (cs *clients) tally() string {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	reads, failures := 0, map[string]int{}
	for _, a := range cs.history {
		if a.err != nil {
			failures[string(processors.AsError(a.err, "other").Code)]++
		} else if a.IsQuery {
			reads++
		}
	}
	return fmt.Sprintf("%d reads answered, failures %s", reads, strings.TrimPrefix(fmt.Sprint(failures), "map"))
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
