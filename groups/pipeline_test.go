package groups

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/internal/wire"
)

func (g *rig) proposeWord(sequence uint64) <-chan Outcome {
	return g.propose(Batch{Session: 1, Sequence: sequence, Commands: []Command{saying(fmt.Sprint("word ", sequence))}})
}

func (g *rig) appendIn(request transport.Request) *raft.AppendEntriesRequest {
	body := wire.Read(request.Body)
	_, _ = body.Text(), body.Text()
	return check(readAppend(body, ""))(g)
}

// inStep leaves n2 as the only follower that answers, and in a pipeline.
func (g *rig) inStep() (appends <-chan transport.Request) {
	g.elect()
	g.n3.hold(transport.Append)
	await(g, g.proposeWord(1))
	return g.n2.hold(transport.Append)
}

func TestEntriesAreSentWithoutWaitingForEarlierAnswers(t *testing.T) {
	g := newRig(t)
	appends := g.inStep()
	var outcomes []<-chan Outcome
	var requests []transport.Request
	for i := range uint64(8) {
		outcomes, requests = append(outcomes, g.proposeWord(2+i)), append(requests, await(g, appends))
	}
	for i, request := range requests {
		if entries := g.appendIn(request).Entries; len(entries) != 1 {
			t.Fatalf("append %d has %d entries", i, len(entries))
		}
		if i == 1 {
			withheld(t, "a commit by an earlier entry's answer", outcomes[i])
		}
		oblige(request)
		await(g, outcomes[i])
	}
}

func TestFullPipelineWaitsForRoomAndKeepsItsAnswers(t *testing.T) {
	g := newRig(t)
	appends := g.inStep()
	var outcomes []<-chan Outcome
	for i := range uint64(3) {
		outcomes = append(outcomes, g.propose(Batch{Session: 1, Sequence: 2 + i, Commands: []Command{saying(strings.Repeat("a", maxEntryBytes))}}))
	}
	first, second := await(g, appends), await(g, appends)
	withheld(t, "a third megabyte", appends)
	oblige(first)
	await(g, outcomes[0])
	third := await(g, appends)
	if before, after := g.appendIn(second), g.appendIn(third); after.PrevLogEntry != before.PrevLogEntry+1 {
		t.Fatalf("sent from %d, and then from %d", before.PrevLogEntry, after.PrevLogEntry)
	}
	oblige(second)
	oblige(third)
	await(g, outcomes[2])
}

func TestFailedPipelineIsResentAndStillWaitsForTheLeadersFsync(t *testing.T) {
	g := newRig(t)
	appends := g.inStep()
	g.disk.stall()
	outcome := g.proposeWord(2)
	lost := await(g, appends)
	lost.Fail(errors.New("not now"))
	g.n2.settle()
	withheld(t, "a commit by a failure", outcome)
	g.proposeWord(3)
	again := await(g, appends)
	if first, second := g.appendIn(lost), g.appendIn(again); second.PrevLogEntry != first.PrevLogEntry {
		t.Fatalf("sent from %d, and then from %d", first.PrevLogEntry, second.PrevLogEntry)
	}
	oblige(again)
	withheld(t, "a commit that counts a copy which is not durable", outcome)
	g.disk.resume()
	await(g, outcome)
}

func TestHeartbeatCommitsOnlyItsLeadersEntry(t *testing.T) {
	g := newRig(t)
	g.n2.append(2, start, 0, script(2, 2, "open", "a", "ghost"))
	g.n2.append(2, position{}, 3, nil)
	g.wantWords(3, "a")
	g.n3.append(3, position{}, 4, nil)
	g.n3.append(3, position{3, 2}, 0, script(4, 3, "real"))
	g.wantWords(4, "a", "real")
}

func TestIdleLeaderResignsWhenAHeartbeatMeetsALaterTerm(t *testing.T) {
	g := newTimedRig(t, 500*time.Millisecond)
	g.n2.transport.Handle(transport.Append, func(request transport.Request) {
		if sent := g.appendIn(request); isHeartbeat(sent) && sent.Term == 2 {
			request.Reply(encodeAppendResponse(&raft.AppendEntriesResponse{Term: 3}))
		} else {
			oblige(request)
		}
	})
	g.eventually("n1 leads in a later term", func() bool { return g.Leading() > 2 })
}
