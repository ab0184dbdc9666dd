package troupe_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.uber.org/goleak"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

// flights are calls of every kind, made on a node whose group can neither commit
// nor confirm its leader. The leader hears the others, but they do not hear it.
type flights struct {
	*testing.T
	cluster *testenv.Cluster
	leader  string
	node    *troupe.Node
	timeout time.Duration
	writes  map[string]<-chan error // by the key that each puts
	reads   []<-chan error
}

// onEitherRole is serial, so that any goroutine left at its end is its own.
func onEitherRole(t *testing.T, electionTimeout, callTimeout time.Duration, test func(*flights)) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, before) })
	for role, pick := range map[string]func(*testenv.Cluster, string) *troupe.Node{
		"leader": (*testenv.Cluster).Leader, "follower": (*testenv.Cluster).Follower,
	} {
		t.Run("on the "+role, func(t *testing.T) {
			t.Parallel()
			timeout := electionTimeout
			c := testenv.Start(t, testenv.Config{Definitions: defs(kv.Definition), Configure: func(c *troupe.Config) { c.ElectionTimeout = timeout }})
			timeout = troupe.DefaultElectionTimeout // for those that restart
			f := &flights{T: t, cluster: c, leader: c.Leader("kv").ID(), node: pick(c, "kv"), timeout: callTimeout, writes: map[string]<-chan error{}}
			add(t, f.node, 1)
			test(f)
		})
	}
}

func (f *flights) silenceLeader() {
	for _, id := range others(f.cluster, f.leader) {
		f.cluster.Cut(f.leader, id)
	}
}

func (f *flights) call(run func(context.Context) ([]byte, error)) <-chan error {
	ctx, ended := within(f.T, f.timeout), make(chan error, 1)
	go func() {
		_, err := run(ctx)
		ended <- err
	}()
	return ended
}

func (f *flights) send(message any) <-chan error {
	root, ended := f.node.System().Root, make(chan error, 1)
	root.RequestWithCustomSender(f.node.Router(), message, root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		if reply, ok := ctx.Message().(*actors.Reply); ok {
			ended <- reply.Err
			ctx.Stop(ctx.Self())
		}
	})))
	return ended
}

// launch makes a Go call and sends a message for a read, and for a write of this size.
func (f *flights) launch(name string, size int) (keys []string) {
	put := func(key string) *actors.Write {
		data, err := kv.Put.Encode(filler(key, size))
		succeeds(f.T, err)
		return &actors.Write{Group: "kv", Op: "put", Data: data, Timeout: f.timeout}
	}
	get := &actors.Read{Group: "kv", Op: "get", Data: []byte(`{"key":"n"}`), Timeout: f.timeout}
	f.reads = append(f.reads, f.send(get), f.call(func(ctx context.Context) ([]byte, error) { return f.node.Read(ctx, get) }))
	sent, called := name+"-message", name+"-call"
	byCall := put(called)
	f.writes[sent] = f.send(put(sent))
	f.writes[called] = f.call(func(ctx context.Context) ([]byte, error) { return f.node.Write(ctx, byCall) })
	return []string{sent, called}
}

// land waits for every call, and returns the code of each write.
func (f *flights) land(patience time.Duration) map[string]processors.Code {
	f.Helper()
	late := time.After(patience)
	end := func(ended <-chan error) (err error) {
		select {
		case err = <-ended:
		case <-late:
			f.Fatalf("a call is not back after %v", patience)
		}
		return err
	}
	for _, ended := range f.reads {
		fails(f.T, end(ended), processors.Unavailable, "")
	}
	codes := map[string]processors.Code{}
	for key, ended := range f.writes {
		err := end(ended)
		if codes[key] = processors.Unavailable; errors.Is(err, processors.Unknown) {
			codes[key] = processors.Unknown
		}
		fails(f.T, err, codes[key], "")
	}
	return codes
}

// checkHonesty returns which of the writes were applied after all.
func (f *flights) checkHonesty(codes map[string]processors.Code) map[string]bool {
	f.Helper()
	applied := map[string]bool{}
	node := f.cluster.Nodes()[0]
	if node := f.cluster.Node(f.node.ID()); node != nil {
		add(f.T, node, 1) // Whatever its router still held is now behind it.
	}
	for key, code := range codes {
		if get(f.T, node, key) != "" {
			equal(f.T, "code of "+key+", which was applied", code, processors.Unknown)
			applied[key] = true
		}
	}
	return applied
}

func TestCloseAnswersCallsInFlight(t *testing.T) {
	onEitherRole(t, steady, time.Minute, func(f *flights) {
		c := f.cluster
		f.silenceLeader()
		logged := f.launch("logged", 256<<10)
		for _, key := range logged {
			awaitLogged(f.T, c, f.leader, key)
		}
		f.launch("queued", 1) // unless the link seems slow, and they leave at once
		c.Stop(f.node.ID())
		codes := f.land(10 * time.Second)

		// Of two nodes, the one with the longer log must lead, and commit it.
		for _, id := range c.IDs() {
			c.Stop(id)
		}
		c.Heal()
		c.Start(f.leader)
		c.Start(others(c, f.leader)[0])
		applied := f.checkHonesty(codes)
		for _, key := range logged {
			equal(f.T, key+" is applied", applied[key], true)
		}
	})
}

func TestCallsInFlightEndByTheirDeadlineWhenQuorumIsLost(t *testing.T) {
	const deadline = 3 * troupe.DefaultElectionTimeout // The leader steps down meanwhile.
	onEitherRole(t, troupe.DefaultElectionTimeout, deadline, func(f *flights) {
		f.silenceLeader()
		rest := others(f.cluster, f.leader)
		f.cluster.Cut(rest[0], rest[1]) // Nor can the others elect anyone.
		f.launch("large", 256<<10)
		f.launch("small", 1)
		codes := f.land(deadline + 5*time.Second)
		f.cluster.Heal()
		f.checkHonesty(codes)
	})
}
