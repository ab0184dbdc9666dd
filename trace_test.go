package troupe_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/projections"
	"github.com/troupe/troupe/testenv"
)

var (
	doors   = entity.Define[int]("door", processors.Shards(1))
	knocked = entity.Event(doors, "knocked", func(n int, _ string) int { return n + 1 })
	knock   = entity.Command(doors, "knock", func(_ int, _ entity.Context, words string) (entity.Effect, error) {
		if words != "" {
			return entity.Effect{}, errors.New("no one answers to " + words)
		}
		return knocked.Emit(words), nil
	})
)

// traced is three nodes that record their spans in one place.
type traced struct {
	*testenv.Cluster
	t        *testing.T
	recorder *tracetest.SpanRecorder
	provider *sdktrace.TracerProvider
}

func startTraced(t *testing.T, configure func(*troupe.Config)) traced {
	c := traced{t: t, recorder: tracetest.NewSpanRecorder()}
	c.provider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(c.recorder))
	c.Cluster = testenv.Start(t, testenv.Config{Definitions: defs(kv.Definition, doors), Configure: func(config *troupe.Config) {
		if config.Tracer = c.provider; configure != nil {
			configure(config)
		}
	}})
	c.Settle()
	return c
}

// caller is a span that is never ended, and so never recorded.
func (c traced) caller() (context.Context, trace.SpanContext) {
	ctx, span := c.provider.Tracer("test").Start(c.t.Context(), "caller")
	return ctx, span.SpanContext()
}

// child waits for a span of parent's on a node, which has failed with code unless that is empty.
func (c traced) child(parent trace.SpanContext, name string, node *troupe.Node, code processors.Code) (found sdktrace.ReadOnlySpan) {
	c.t.Helper()
	testenv.Eventually(c.t, func() error {
		for _, found = range c.recorder.Ended() {
			if found.Parent().SpanID() == parent.SpanID() && found.Name() == name && attributeOf(found, "error.type") == string(code) {
				return nil
			}
		}
		return fmt.Errorf("no span %q with the error %q in %v", name, string(code), c.names())
	})
	equal(c.t, "the trace of "+name, found.SpanContext().TraceID(), parent.TraceID())
	equal(c.t, "the node of "+name, attributeOf(found, "troupe.node"), node.ID())
	equal(c.t, name+" has failed", found.Status().Code == codes.Error, code != "")
	return found
}

// finalNames closes the nodes first, which leaves no span under way.
func (c traced) finalNames() string {
	for _, id := range c.IDs() {
		c.Stop(id)
	}
	return c.names()
}

func (c traced) names() string {
	var names []string
	for _, span := range c.recorder.Ended() {
		names = append(names, span.Name())
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

func attributeOf(span sdktrace.ReadOnlySpan, key attribute.Key) string {
	set := attribute.NewSet(span.Attributes()...)
	value, _ := set.Value(key)
	return value.AsString()
}

func TestTraceFollowsEachWriteOfABatchToTheLeader(t *testing.T) {
	t.Parallel()
	c := startTraced(t, nil)
	leader, follower := c.Leader("kv"), c.Follower("kv")
	write(t, leader, kv.Put, kv.PutRequest{Key: "text", Value: []byte(`"a"`)})

	// Every third write is rejected, and every other one is not sampled.
	callers := make([]trace.SpanContext, 60)
	var writing sync.WaitGroup
	for i := range callers {
		_, callers[i] = c.caller()
		callers[i] = callers[i].WithTraceFlags(callers[i].TraceFlags().WithSampled(i%2 == 0))
		writing.Go(func() {
			key := []string{"text", "n", "n"}[i%3]
			_, err := troupe.Write(trace.ContextWithSpanContext(t.Context(), callers[i]), follower, kv.Add, kv.AddRequest{Key: key, Delta: 1})
			equal(t, "the write has failed", err != nil, key == "text")
		})
	}
	writing.Wait()
	for i := 0; i < len(callers); i += 2 {
		code := []processors.Code{processors.Rejected, "", ""}[i%3]
		entered := c.child(callers[i], "write kv.add", follower, code)
		served := c.child(entered.SpanContext(), "forwarded write kv.add", leader, code)
		if served.StartTime().Before(entered.StartTime()) || served.EndTime().After(entered.EndTime()) {
			t.Errorf("the leader's span, from %v to %v, is not within its parent", served.StartTime(), served.EndTime())
		}
	}
	equal(t, "spans on the follower and the leader", strings.Count(c.finalNames(), "write kv.add"), len(callers))
	equal(t, "spans of the write that entered at the leader", strings.Count(c.names(), "write kv.put"), 1)
}

func TestTraceFollowsAReadFromANodeWithNoReplica(t *testing.T) {
	t.Parallel()
	c := startTraced(t, func(c *troupe.Config) { c.Replication = 1 })
	leader := c.Leader("kv")
	other := slices.DeleteFunc(c.Nodes(), func(n *troupe.Node) bool { return n == leader })[0]
	ctx, caller := c.caller()
	if _, err := troupe.Read(ctx, other, kv.Get, kv.GetRequest{Key: "a"}); err != nil {
		t.Fatal(err)
	}
	served := c.child(c.child(caller, "read kv.get", other, "").SpanContext(), "forwarded read kv.get", leader, "")
	equal(t, "the consistency", attributeOf(served, "troupe.consistency"), "linearizable")
	equal(t, "the group", attributeOf(served, "troupe.group"), "kv")
}

func TestTraceFollowsAMessageToAnEntity(t *testing.T) {
	t.Parallel()
	c := startTraced(t, nil)
	leader, follower := c.Leader("door"), c.Follower("door")
	_, caller := c.caller()
	message := &actors.Write{Group: "door", Entity: "front", Op: "knock", Data: []byte(`""`), Trace: caller}
	if _, err := follower.System().Root.RequestFuture(follower.Router(), message, time.Minute).Result(); err != nil {
		t.Fatal(err)
	}
	c.child(c.child(caller, "write door.knock", follower, "").SpanContext(), "forwarded write door.knock", leader, "")
}

func TestSpansHoldNothingOfTheUsers(t *testing.T) {
	t.Parallel()
	c := startTraced(t, nil)
	node := c.Follower("door")
	ctx, caller := c.caller()
	_, err := troupe.Write(ctx, node, knock, "secret", troupe.Entity("secret"), troupe.Key("secret"), troupe.Correlation("secret"))
	fails(t, err, processors.Rejected, "secret")
	_, err = node.Write(ctx, &actors.Write{Group: "secret", Op: "secret"})
	fails(t, err, processors.NotFound, "secret")
	_, err = node.Read(ctx, &actors.Read{Group: "kv", Op: "secret", Consistency: "secret"})
	fails(t, err, processors.Invalid, "secret")

	c.child(c.child(caller, "write door.knock", node, processors.Rejected).SpanContext(), "forwarded write door.knock", c.Leader("door"), processors.Rejected)
	c.child(caller, "write", node, processors.NotFound)
	c.child(caller, "read", node, processors.Invalid)
	for _, span := range c.recorder.Ended() {
		text := fmt.Sprint(span.Name(), span.Status(), span.Events())
		for _, a := range span.Attributes() {
			text += a.Value.AsString()
		}
		if strings.Contains(text, "secret") {
			t.Errorf("a span holds %s", text)
		}
	}
}

func TestTracesAreNeitherLoggedNorPartOfAKey(t *testing.T) {
	t.Parallel()
	c := startTraced(t, nil)
	var wanted [][]byte
	for range 2 {
		ctx, caller := c.caller()
		sum, err := troupe.Write(ctx, c.Follower("kv"), kv.Add, kv.AddRequest{Key: "a key to look for", Delta: 1}, troupe.Key("once"))
		if err != nil || sum.Value != 1 {
			t.Fatalf("got %v, %v", sum, err)
		}
		id := caller.TraceID()
		wanted = append(wanted, id[:], []byte(id.String()))
	}
	dir := os.DirFS(c.Dir(c.Leader("kv").ID()))
	equal(t, "forwarded writes", strings.Count(c.finalNames(), "forwarded"), 2)

	var log []byte
	files, _ := fs.Glob(dir, "wal/*")
	for _, file := range files {
		data, err := fs.ReadFile(dir, file)
		if err != nil {
			t.Fatal(err)
		}
		log = append(log, data...)
	}
	equal(t, "the log has the command", bytes.Contains(log, []byte("a key to look for")), true)
	for _, id := range wanted {
		equal(t, "the log has the trace's id", bytes.Contains(log, id), false)
	}
}

func TestOnlyUsersCallsStartTraces(t *testing.T) {
	t.Parallel()
	c := startTraced(t, nil)
	node, projected := c.Leader("door"), make(chan struct{}, 1)
	p, err := projections.Start(node, doors.Journal, "model", projections.Func(func(context.Context, projections.Cursor, []entity.Record) error {
		projected <- struct{}{}
		return nil
	}))
	if err != nil {
		t.Fatal(err)
	}
	write(t, node, knock, "", troupe.Entity("front"))
	<-projected
	equal(t, "projections", len(node.Backstage().Stats(t.Context()).Projections), 1)
	p.Close()
	if _, err := node.Poll(t.Context(), "kv", processors.Watch{}); err != nil {
		t.Fatal(err)
	}
	equal(t, "the spans", c.finalNames(), "write door.knock")
}

func TestLeaderWithNoTracerServesTracedWrites(t *testing.T) {
	t.Parallel()
	var untraced string
	c := startTraced(t, func(c *troupe.Config) {
		if c.ID == untraced {
			c.Tracer = nil
		}
	})
	untraced = c.Leader("kv").ID()
	c.Restart(untraced)
	testenv.Eventually(t, func() error { return c.Node(untraced).Admin().Transfer(t.Context(), "kv", untraced) })
	equal(t, "the sum", add(t, c.Follower("kv"), 1), 1)
	equal(t, "the spans", c.finalNames(), "write kv.add")
}

// stuckExporter holds up whoever ends a span, until its context ends.
type stuckExporter struct{ context.Context }

func (e stuckExporter) ExportSpans(context.Context, []sdktrace.ReadOnlySpan) error {
	<-e.Done()
	return nil
}

func (stuckExporter) Shutdown(context.Context) error { return nil }

func TestStuckExporterHoldsUpNoRouterOrReplica(t *testing.T) {
	t.Parallel()
	stuck := sdktrace.NewTracerProvider(sdktrace.WithSyncer(stuckExporter{t.Context()}))
	node := startTraced(t, func(c *troupe.Config) { c.Tracer = stuck }).Follower("kv")
	for range 3 {
		message := &actors.Write{Group: "kv", Op: "add", Data: []byte(`{"key":"n","delta":1}`)}
		reply, err := node.System().Root.RequestFuture(node.Router(), message, 20*time.Second).Result()
		if err != nil || reply.(*actors.Reply).Err != nil {
			t.Fatalf("got %v, %v", reply, err)
		}
	}
}
