package groups

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/raft"
	"go.uber.org/goleak"

	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/snapshots"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type diary struct{ Words []string }

var (
	diaryDefinition = processors.Define("diary", func() *diary { return &diary{Words: []string{}} })
	say             = processors.Command(diaryDefinition, "say", func(d *diary, _ processors.Entry, word string) (int, error) {
		d.Words = append(d.Words, word)
		return len(d.Words), nil
	})
	words = processors.Query(diaryDefinition, "words", func(d *diary, _ struct{}) ([]string, error) { return d.Words, nil })
)

// rig is one real replica, n1, between two peers that the test plays. Its
// timers are too long to fire, so nothing happens that the test did not cause.
type rig struct {
	*testing.T
	engine     *Engine
	disk       *disk
	clock      *clock
	n2, n3     *puppet
	spec       processors.Spec
	definition processors.Definition
	*Replica
}

func newRig(t *testing.T) *rig { return newTimedRig(t, time.Hour) }

func newTimedRig(t *testing.T, electionTimeout time.Duration) *rig {
	t.Parallel()
	g := &rig{T: t, definition: diaryDefinition, disk: &disk{}, clock: &clock{}}
	listeners, addresses := map[string]net.Listener{}, map[string]string{}
	for _, id := range []string{"n1", "n2", "n3"} {
		listeners[id] = check(net.Listen("tcp", "127.0.0.1:0"))(t)
		addresses[id] = listeners[id].Addr().String()
	}
	g.n2, g.n3 = newPuppet(g, "n2", listeners["n2"], addresses["n1"]), newPuppet(g, "n3", listeners["n3"], addresses["n1"])
	g.engine = check(Open(t.Context(), Config{
		Node: "n1", Dir: t.TempDir(), Listener: listeners["n1"], Peers: addresses, Address: addresses["n1"],
		ElectionTimeout: electionTimeout, SnapshotInterval: time.Hour, AuditInterval: time.Hour, SnapshotLogBytes: 1 << 20,
		Host: host.Host{FS: g.disk, Clock: g.clock}.OrReal(), Logger: slog.New(slog.DiscardHandler),
	}))(t)
	t.Cleanup(func() {
		g.disk.resume()
		_ = g.engine.Close() // Some tests break its disk.
	})
	g.engine.transport.Listen()
	g.ok(g.engine.enter(t.Context(), func(error) {}))
	g.spec = check(processors.Describe(diaryDefinition))(t)
	d := check(declare.preview(g.engine.directory(), declaration{Definition: "diary", Shards: 1, Version: 1}))(t)
	// With another node named to lead, n1 does not stand for election by itself.
	g.ok(g.engine.adopt(t.Context(), check(prefer.preview(d, handover{"diary", "n2"}))(t)))
	for _, p := range []*puppet{g.n2, g.n3} {
		p.member, _ = d.seatOf("diary", p.member)
		p.transport.Join(g.engine.charter.Load().ID)
		p.transport.SetPeers([]string{"n1"})
	}
	g.restart()
	for _, p := range []*puppet{g.n2, g.n3} {
		g.eventually("the connections are up", func() bool {
			_, heard := g.engine.transport.ClockOffset(p.Node)
			_, err := p.ask(transport.Probe, func(w *wire.Writer) { w.Bool(false) })
			return heard && err == nil
		})
	}
	return g
}

// restart starts a new replica, and lets the promise that it starts with run out.
func (g *rig) restart() {
	g.Helper()
	g.restartAtOnce()
	g.clock.advance(leaseSpan)
}

func (g *rig) launch() {
	g.Replica = g.engine.Start(ReplicaConfig{
		Definition: g.definition, Spec: g.spec, StallTimeout: time.Hour,
		Notify: func(events.RaftEvent) {}, Stopped: func(error) {},
	})
}

func (g *rig) restartAtOnce() {
	g.Helper()
	g.launch()
	select {
	case <-g.started:
	case <-g.ctx.Done():
		g.Fatal(context.Cause(g.ctx))
	}
}

// elect makes n1 the leader, in term 2, with an open session.
func (g *rig) elect() {
	g.Helper()
	g.ok(g.campaignNow())
	g.eventually("n1 leads", func() bool { return g.Leading() != 0 })
	if outcome := await(g, g.propose(Batch{})); outcome.Session != 1 {
		g.Fatalf("opening a session: %+v", outcome)
	}
}

func (g *rig) propose(b Batch) <-chan Outcome {
	outcome := make(chan Outcome, 1)
	g.Propose(b, func(o Outcome) { outcome <- o })
	return outcome
}

func (g *rig) read(c Consistency) <-chan Outcome {
	outcome := make(chan Outcome, 1)
	g.Read(c, []Query{{Op: words.Name()}}, func(o Outcome) { outcome <- o })
	return outcome
}

// wantWords checks the state once the entries up to index are applied.
func (g *rig) wantWords(index uint64, want ...string) {
	g.Helper()
	g.eventually(fmt.Sprint("entry ", index, " is applied"), func() bool { return g.applied.Load() >= index })
	if got := check(words.Decode(await(g, g.read(Stale)).Results[0].Data))(g); !slices.Equal(got, want) {
		g.Fatalf("the diary says %q, want %q", got, want)
	}
}

// archive is a snapshot of the diary, as a leader would send it.
func (g *rig) archive(index, term uint64, said ...string) []byte {
	g.Helper()
	m := &machine{processor: check(diaryDefinition.New(processors.Replica{}))(g), ledger: newLedger(g.engine.directory().Groups["diary"])}
	m.ledger.sessions.open(0)
	for _, word := range said {
		check(m.processor.Apply(processors.Entry{}, say.Name(), saying(word).Data))(g)
	}
	store := check(snapshots.OpenStore(host.OS{}, g.TempDir()))(g)
	defer store.Close()
	check(store.Save(index, term, check(snapshots.Capture(m.operations()))(g)))(g)
	snapshot := check(store.Latest())(g)
	defer snapshot.Close()
	var archive bytes.Buffer
	check(snapshot.WriteTo(&archive))(g)
	return archive.Bytes()
}

func saying(word string) Command {
	return Command{Op: say.Name(), Data: []byte(`"` + word + `"`)}
}

// script makes entries from index on that say one word each, all in session 1.
// The word "open" opens that session.
func script(index, term uint64, said ...string) (logs []*raft.Log) {
	for _, word := range said {
		b := Batch{Session: 1, Sequence: index, Floor: index, Commands: []Command{saying(word)}}
		if word == "open" {
			b = Batch{}
		}
		logs = append(logs, &raft.Log{Index: index, Term: term, Data: entry{term: term, wall: time.Now(), batches: []Batch{b}}.encode()})
		index++
	}
	return logs
}

// puppet is a peer. Left alone it is an obliging follower.
type puppet struct {
	member
	rig       *rig
	transport *transport.Transport
	// held, if set, gets the requests of one kind, unanswered.
	held [transport.Procedure]atomic.Pointer[chan transport.Request]
}

func newPuppet(g *rig, id string, listener net.Listener, n1 string) *puppet {
	p := &puppet{member: member{id, "puppet"}, rig: g}
	hello := check(json.Marshal(greeting{Member: p.member, Peers: []string{"n1", "n2", "n3"}}))(g)
	p.transport = transport.New(transport.Config{
		Node: id, Cluster: DefaultCluster, Listener: listener, Admit: func(string, string) error { return nil },
		Greeting: func(context.Context, string, []byte) []byte { return hello }, Host: host.Host{}.OrReal(), Logger: slog.New(slog.DiscardHandler),
	})
	g.Cleanup(p.transport.Close)
	p.transport.Suggest("n1", n1)
	p.transport.Listen()
	for _, kind := range []transport.Kind{transport.Append, transport.Vote, transport.PreVote, transport.Probe, transport.ReadIndex} {
		p.transport.Handle(kind, func(request transport.Request) {
			if held := p.held[kind].Load(); held != nil && !isPoll(request) {
				*held <- request
			} else {
				oblige(request)
			}
		})
	}
	return p
}

// isPoll tells the probes that a leader sends by itself from those of a read.
func isPoll(request transport.Request) bool {
	body := wire.Read(request.Body)
	_, _, _, detailed := body.Text(), body.Text(), body.Bool(), body.Bool()
	return request.Kind == transport.Probe && detailed
}

func oblige(request transport.Request) {
	body := wire.Read(request.Body)
	_, _, term := body.Text(), body.Text(), body.Uint()
	switch request.Kind {
	case transport.Append:
		request.Reply(encodeAppendResponse(&raft.AppendEntriesResponse{Term: term, Success: true}))
	case transport.Probe:
		request.Reply(numbers(2, 1))
	default:
		request.Reply(decision{term, true}.encode())
	}
}

func numbers(values ...uint64) []byte {
	var w wire.Writer
	for _, v := range values {
		w.Uint(v)
	}
	return w
}

func (p *puppet) hold(kind transport.Kind) <-chan transport.Request {
	held := make(chan transport.Request, 64)
	p.held[kind].Store(&held)
	return held
}

func (p *puppet) message(kind transport.Kind, write func(*wire.Writer)) transport.Message {
	sender := &Replica{self: p.member, group: "diary"}
	return sender.message(kind, p.rig.self.serverID(), write)
}

func (p *puppet) ask(kind transport.Kind, write func(*wire.Writer)) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), testPatience)
	defer cancel()
	return p.transport.Ask(ctx, "n1", p.message(kind, write))
}

// send calls n1 without waiting. A failed call yields nil.
func (p *puppet) send(kind transport.Kind, write func(*wire.Writer)) <-chan []byte {
	replies := make(chan []byte, 1)
	p.rig.ok(p.transport.Call("n1", p.message(kind, write), func(reply []byte, _ error) { replies <- reply }))
	return replies
}

// settle returns once n1 has read all that p has sent.
func (p *puppet) settle() {
	await(p.rig, p.send(transport.Probe, func(w *wire.Writer) { w.Bool(false) }))
}

type position struct{ index, term uint64 }

func appending(term uint64, after position, commit uint64, entries []*raft.Log) func(*wire.Writer) {
	return func(w *wire.Writer) {
		m := new(Replica).appendMessage("", &raft.AppendEntriesRequest{
			Term: term, PrevLogEntry: after.index, PrevLogTerm: after.term, LeaderCommitIndex: commit, Entries: entries,
		})
		body := wire.Read(m.Body)
		_, _ = body.Text(), body.Text() // The puppet writes the envelope.
		*w = slices.Concat(append([][]byte{*w, body.Rest()}, m.Tail...)...)
	}
}

func (p *puppet) try(term uint64, after position, commit uint64, entries []*raft.Log) raft.AppendEntriesResponse {
	p.rig.Helper()
	return check(decodeAppendResponse(check(p.ask(transport.Append, appending(term, after, commit, entries)))(p.rig)))(p.rig)
}

func (p *puppet) append(term uint64, after position, commit uint64, entries []*raft.Log) {
	p.rig.Helper()
	if response := p.try(term, after, commit, entries); !response.Success {
		p.rig.Fatalf("n1 rejected an append after %v: %+v", after, response)
	}
}

func (p *puppet) getsVote(c candidacy) bool {
	p.rig.Helper()
	return check(decodeDecision(p.ask(transport.Vote, c.write)))(p.rig).yes
}

func (p *puppet) step(s snapshotStep) decision {
	p.rig.Helper()
	return check(decodeDecision(p.ask(transport.Snapshot, s.write)))(p.rig)
}

// finishSnapshot sends an offered snapshot, and restarts n1 as its owner would.
func (p *puppet) finishSnapshot(archive []byte) {
	g := p.rig
	g.Helper()
	p.step(snapshotStep{phase: phaseChunk, chunk: archive})
	if !p.step(snapshotStep{phase: phaseEnd}).yes || !errors.Is(context.Cause(g.ctx), ErrReload) {
		g.Fatalf("the snapshot was not installed: %v", context.Cause(g.ctx))
	}
	g.restart()
}

// disk is the real disk, whose fsyncs can be stalled or made to fail.
type disk struct {
	host.OS
	mu      sync.Mutex
	gate    chan struct{}
	waiting atomic.Int32
	broken  atomic.Bool
}

func (d *disk) stall() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.gate = make(chan struct{})
}

func (d *disk) resume() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.gate != nil {
		close(d.gate)
		d.gate = nil
	}
}

func (d *disk) OpenFile(path string, flag int) (host.File, error) {
	file, err := d.OS.OpenFile(path, flag)
	if err != nil {
		return nil, err
	}
	return diskFile{file, d}, nil
}

type diskFile struct {
	host.File
	disk *disk
}

func (f diskFile) Sync() error {
	f.disk.mu.Lock()
	gate := f.disk.gate
	f.disk.mu.Unlock()
	if gate != nil {
		f.disk.waiting.Add(1)
		<-gate
	}
	if f.disk.broken.Load() {
		return errors.New("the disk is broken")
	}
	return f.File.Sync()
}

// clock's monotonic time moves only when it is told to.
type clock struct {
	host.SystemClock
	now atomic.Int64
}

func (c *clock) Monotonic() time.Duration { return time.Second + time.Duration(c.now.Load()) }
func (c *clock) advance(d time.Duration)  { c.now.Add(int64(d)) }

const testPatience = 10 * time.Second

func (g *rig) ok(err error) {
	g.Helper()
	if err != nil {
		g.Fatal(err)
	}
}

func (g *rig) eventually(what string, holds func() bool) {
	g.Helper()
	for deadline := time.Now().Add(testPatience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			g.Fatalf("waited in vain until %s", what)
		}
	}
}

func check[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func await[T any](t testing.TB, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(testPatience):
		t.Fatal("no answer came")
	}
	return value
}

// withheld fails if c yields while the test keeps it from doing so. An absence
// can only be watched for a while; correct code passes however long that is.
func withheld[T any](t testing.TB, what string, c <-chan T) {
	t.Helper()
	select {
	case value := <-c:
		t.Fatalf("%s: got %+v", what, value)
	case <-time.After(100 * time.Millisecond):
	}
}
