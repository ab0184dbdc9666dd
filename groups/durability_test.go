package groups

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/internal/transport"
)

func TestFollowerAcknowledgesOnlyWhatIsDurable(t *testing.T) {
	g := newRig(t)
	g.n2.append(2, start, 0, nil)
	g.disk.stall()
	reply := g.n2.send(transport.Append, appending(2, start, 0, script(2, 2, "open")))
	g.eventually("the fsync has begun", func() bool { return g.disk.waiting.Load() > 0 })
	withheld(t, "an acknowledgement before the fsync", reply)
	g.disk.resume()
	if !check(decodeAppendResponse(await(g, reply)))(t).Success {
		t.Fatal("the append was rejected")
	}
}

func TestLeaderReplicatesDuringItsFsyncButCommitsAfter(t *testing.T) {
	g := newRig(t)
	g.elect()
	appends := g.n2.hold(transport.Append)
	g.disk.stall()
	outcome := g.propose(Batch{Session: 1, Sequence: 1, Commands: []Command{saying("a")}})
	for request := await(g, appends); ; request = await(g, appends) {
		if oblige(request); strings.Contains(string(request.Body), `"a"`) {
			break
		}
	}
	withheld(t, "a commit that counts a copy which is not durable", outcome)
	g.disk.resume()
	if got := await(g, outcome); got.Verdict != Served {
		t.Fatalf("got %+v", got)
	}
}

func TestFailedFsyncHaltsTheReplicaUntilTheLogReopens(t *testing.T) {
	g := newRig(t)
	g.n2.append(2, start, 0, script(2, 2, "open", "a"))
	g.disk.broken.Store(true)
	if _, err := g.n2.ask(transport.Append, appending(2, position{3, 2}, 0, script(4, 2, "b"))); err == nil {
		t.Fatal("an append was answered although its fsync failed")
	}
	await(g, g.exited)
	if cause := context.Cause(g.ctx); !strings.Contains(cause.Error(), "the disk is broken") {
		t.Fatalf("stopped with %v", cause)
	}
	g.disk.broken.Store(false)
	g.restart()
	g.n2.append(2, position{3, 2}, 4, script(4, 2, "b"))
	g.wantWords(4, "a", "b")
}

func TestProposalsInFlightAreInDoubtWhenTheLeaderIsDeposed(t *testing.T) {
	g := newRig(t)
	g.elect()
	g.n2.hold(transport.Append)
	g.n3.hold(transport.Append)
	var outcomes []<-chan Outcome
	for sequence := range uint64(maxEntriesInFlight + 1) {
		outcomes = append(outcomes, g.propose(Batch{Session: 1, Sequence: sequence + 1, Commands: []Command{saying("a")}}))
	}
	g.n2.append(3, position{}, 0, nil)
	for i, outcome := range outcomes {
		want := InDoubt
		if i == maxEntriesInFlight {
			want = Refused // It never left the queue.
		}
		if got := await(g, outcome); got.Verdict != want {
			t.Errorf("proposal %d: got %+v, want verdict %d", i, got, want)
		}
	}
}

func TestLeaderThatResignsAsItBecomesTheOnlyVoterIsReloaded(t *testing.T) {
	g := newRig(t)
	g.Replica = g.engine.Start(ReplicaConfig{
		Definition: g.definition, Spec: g.spec, StallTimeout: 8 * time.Second, Notify: func(events.RaftEvent) {}, Stopped: func(error) {},
	})
	g.awaitStart()
	g.clock.advance(leaseSpan)
	g.elect()
	g.ok(g.raft.RemoveServer(g.n2.serverID(), 0, 0).Error())
	g.ok(g.raft.RemoveServer(g.n3.serverID(), 0, 0).Error())
	g.leading.Load().end(errors.New("its disk had stalled"))
	g.eventually("it is reloaded", func() bool { return errors.Is(context.Cause(g.ctx), ErrReload) })
}
