package groups

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/internal/wire"
)

var start = position{1, firstTerm}

func TestTrap1DeposedLeaderStampsNoEntryWithItsSuccessorsTerm(t *testing.T) {
	g := newRig(t)
	// Raft announces a new leader's peers just before it logs its first entry.
	paused, resume := make(chan struct{}, 2), make(chan struct{})
	release := sync.OnceFunc(func() { close(resume) })
	defer release()
	g.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if _, ok := o.Data.(raft.PeerObservation); ok {
			paused <- struct{}{}
			<-resume
		}
		return false
	}))
	g.ok(g.campaignNow())
	await(g, paused)

	heartbeat := g.n2.send(transport.Append, appending(3, position{}, 0, nil))
	g.n2.settle()
	release()
	await(g, heartbeat)

	g.eventually("n1 has logged its first entry", func() bool { _, ok := g.log.Term(2); return ok })
	if term, _ := g.log.Term(2); term != 2 {
		t.Fatalf("n1 led in term 2, but logged an entry of term %d", term)
	}
}

func TestTrap2ReadIsNotConfirmedByEarlierAnswers(t *testing.T) {
	g := newRig(t)
	g.elect()
	probes2, probes3 := g.n2.hold(transport.Probe), g.n3.hold(transport.Probe)
	early := g.read(Linearizable)
	slow := await(g, probes2)
	await(g, probes3)

	// n2's answer is still on its way when the others elect a leader, and write.
	late := g.read(Linearizable)
	slow.Reply(numbers(2, 1))
	if outcome := await(g, early); outcome.Verdict != Served {
		t.Fatalf("the read that the answer was for: %+v", outcome)
	}
	withheld(t, "a read confirmed by an answer from before it", late)
	await(g, probes2).Reply(numbers(3, 1))
	await(g, probes3).Reply(numbers(3, 1))
	if outcome := await(g, late); outcome.Verdict != Refused {
		t.Fatalf("a deposed leader served a read: %+v", outcome)
	}
}

func TestTrap2ReadIsNotConfirmedByNonVoters(t *testing.T) {
	g := newRig(t)
	g.elect()
	g.ok(g.raft.DemoteVoter(g.n3.serverID(), 0, 0).Error())
	probes := g.n2.hold(transport.Probe)
	read := g.read(Linearizable)
	await(g, probes).Reply(numbers(3, 1))
	if outcome := await(g, read); outcome.Verdict != Refused {
		t.Fatalf("the only other voter has moved on, but: %+v", outcome)
	}
}

func TestTrap3OldSnapshotIsAcknowledgedButNotInstalled(t *testing.T) {
	g := newRig(t)
	g.n2.append(2, start, 4, script(2, 2, "open", "a", "b", "c", "d"))
	g.wantWords(4, "a", "b")
	for _, index := range []uint64{3, 5} { // applied, and only logged
		if !g.n2.step(snapshotStep{phase: phaseOffer, leaderTerm: 2, index: index, term: 2}).yes {
			t.Fatalf("n1 wants the snapshot at %d, which it holds", index)
		}
	}
	if d := g.n3.step(snapshotStep{phase: phaseOffer, leaderTerm: 1, index: 3, term: 2}); d.yes || d.term != 2 {
		t.Fatalf("a deposed leader's offer got %+v", d)
	}
	g.n2.append(2, position{6, 2}, 6, nil)
	g.wantWords(6, "a", "b", "c", "d")
}

func TestTrap3SnapshotKeepsEntriesAcknowledgedMeanwhile(t *testing.T) {
	g := newRig(t)
	g.n2.step(snapshotStep{phase: phaseOffer, leaderTerm: 2, index: 3, term: 2})
	g.n3.append(3, start, 0, append(script(2, 2, "open", "a"), script(4, 3, "b")...))
	g.n2.finishSnapshot(g.archive(3, 2, "a"))
	g.n3.append(3, position{4, 3}, 4, nil)
	g.wantWords(4, "a", "b")
}

func TestTrap3StaleLogPastTheSnapshotIsDropped(t *testing.T) {
	g := newRig(t)
	g.n2.append(2, start, 0, script(2, 2, "open", "x", "x", "x", "x", "x"))
	g.n3.step(snapshotStep{phase: phaseOffer, leaderTerm: 3, index: 4, term: 3})
	g.n3.finishSnapshot(g.archive(4, 3, "a", "b"))
	g.n3.append(3, position{4, 3}, 5, script(5, 3, "c"))
	g.wantWords(5, "a", "b", "c")
}

func TestTrap3AppendIsRetriedAtAndBeforeTheSnapshot(t *testing.T) {
	g := newRig(t)
	g.n2.step(snapshotStep{phase: phaseOffer, leaderTerm: 2, index: 4, term: 2})
	g.n2.finishSnapshot(g.archive(4, 2, "a", "b"))
	g.n2.append(2, position{4, 2}, 0, script(5, 2, "c"))
	g.n2.append(2, position{4, 2}, 0, script(5, 2, "c"))
	g.n2.append(2, position{2, 2}, 0, script(3, 2, "a"))
	g.n2.append(2, position{2, 2}, 6, script(3, 2, "a", "b", "c", "d"))
	g.wantWords(6, "a", "b", "c", "d")
}

func TestTrap4FollowerCommitsOnlyWhatWasMatched(t *testing.T) {
	g := newRig(t)
	g.n2.append(2, start, 0, script(2, 2, "open", "ghost"))
	g.n3.append(3, position{2, 2}, 3, nil) // n3 has committed another entry 3.
	if commit := g.raft.CommitIndex(); commit != 2 {
		t.Fatalf("n1 has committed up to %d, and matched up to 2", commit)
	}
	g.n3.append(3, position{2, 2}, 3, script(3, 3, "real"))
	g.wantWords(3, "real")
}

func TestTrap5TornVoteGrantsNothing(t *testing.T) {
	g := newRig(t)
	if !g.n2.getsVote(candidacy{2, 1, firstTerm, false}) {
		t.Fatal("n2 did not get a vote that it was due")
	}
	g.n3.append(3, start, 0, script(2, 3, "open", "a"))
	// These are Raft's writes for a vote in term 4, up to a crash before the candidate's name.
	g.ok(g.stable.SetUint64([]byte(keyTerm), 4))
	g.ok(g.stable.SetUint64([]byte(keyVoteTerm), 4))
	g.restart()
	if g.n2.getsVote(candidacy{4, 1, firstTerm, false}) {
		t.Fatal("n2 got a vote with a log that lacks entries")
	}
}

func TestVoteIsRememberedAcrossARestart(t *testing.T) {
	g := newRig(t)
	first := g.n2.getsVote(candidacy{2, 1, firstTerm, false})
	g.restart()
	if second, again := g.n3.getsVote(candidacy{2, 1, firstTerm, false}), g.n2.getsVote(candidacy{2, 1, firstTerm, false}); !first || second || !again {
		t.Fatalf("votes for n2, n3 and n2 in one term: %v, %v, %v", first, second, again)
	}
}

func TestLeaderFindsAConflictInFewRoundTripsAndResendsLittle(t *testing.T) {
	g := newRig(t)
	g.n2.append(2, start, 0, script(2, 2, slices.Repeat([]string{"x"}, 10_000)...))
	const lastShared = 9000
	previous, trips := uint64(10_000), 0
	for ; previous > lastShared; trips++ {
		previous = min(previous-1, g.n3.try(3, position{previous, 3}, 0, nil).LastLog)
	}
	if trips > 8 || previous < lastShared-2000 {
		t.Fatalf("after %d round trips the leader goes on from entry %d", trips, previous)
	}
}

func TestEntriesThatWouldPanicRaftAreRefused(t *testing.T) {
	g := newRig(t)
	for _, bad := range []*raft.Log{{Term: 2, Type: 99}, {Term: 2, Type: raft.LogConfiguration, Data: []byte("nonsense")}} {
		if _, err := g.n2.ask(transport.Append, appending(2, start, 2, []*raft.Log{bad})); err == nil {
			t.Errorf("n1 took %+v", bad)
		}
	}
	g.n2.append(2, start, 3, script(2, 2, "open", "a"))
	g.wantWords(3, "a")
}

func TestCallForAnotherIncarnationIsRefused(t *testing.T) {
	g := newRig(t)
	sender := &Replica{self: g.n2.member, group: "diary"}
	request := sender.message(transport.Probe, member{"n1", "former"}.serverID(), func(w *wire.Writer) { w.Bool(false) })
	if _, err := g.n2.transport.Ask(t.Context(), "n1", request); err == nil || !strings.Contains(err.Error(), "n1@former") {
		t.Fatalf("got %v", err)
	}
}

func TestFailingStableStoreHaltsOnlyTheReplica(t *testing.T) {
	g := newRig(t)
	g.ok(g.engine.bolt.Close())
	if _, err := g.n2.ask(transport.Vote, candidacy{2, 1, firstTerm, false}.write); err == nil {
		t.Fatal("a vote that could not be stored was answered")
	}
	await(g, g.exited)
	if cause := context.Cause(g.ctx); !strings.Contains(cause.Error(), "storage failed") {
		t.Fatalf("stopped with %v", cause)
	}
}

func TestLateInvitationDeposesNoOne(t *testing.T) {
	g := newRig(t)
	g.n3.append(3, start, 0, nil)
	if _, err := g.n2.ask(transport.Campaign, func(w *wire.Writer) { w.Uint(2) }); err == nil || g.raft.State() != raft.Follower {
		t.Fatalf("the invitation of a deposed leader got %v, and n1 is a %v", err, g.raft.State())
	}
	check(g.n3.ask(transport.Campaign, func(w *wire.Writer) { w.Uint(3) }))(t)
	g.eventually("n1 leads in the next term", func() bool { return g.Leading() == 4 })
}
