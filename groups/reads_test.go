package groups

import (
	"slices"
	"testing"

	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/internal/wire"
)

func (g *rig) wantRead(outcome <-chan Outcome, want ...string) {
	g.Helper()
	got := await(g, outcome)
	if got.Verdict != Served || !slices.Equal(check(words.Decode(got.Results[0].Data))(g), want) {
		g.Fatalf("read %+v, want %q", got, want)
	}
}

func TestNewLeaderServesNoReadBeforeItsFirstEntry(t *testing.T) {
	g := newRig(t)
	g.n2.append(2, start, 0, script(2, 2, "open", "a")) // n2 may have committed these.
	g.restart()
	appends := g.n2.hold(transport.Append)
	g.n3.hold(transport.Append)
	g.ok(g.campaignNow())
	g.eventually("n1 leads", func() bool { return g.Leading() != 0 })
	read := g.read(Linearizable)
	withheld(t, "a read before the commit index is known", read)
	g.n2.held[transport.Append].Store(nil)
	oblige(await(g, appends))
	g.wantRead(read, "a")
}

func TestFollowerReadNeedsNoFurtherAppend(t *testing.T) {
	g := newRig(t)
	g.n2.append(2, start, 0, script(2, 2, "open", "a"))
	questions := g.n2.hold(transport.ReadIndex)
	read := g.read(Linearizable)
	await(g, questions).Reply(numbers(3, 2))
	g.wantRead(read, "a")

	// This time the entry is still on its way, with an older commit index.
	read = g.read(Linearizable)
	await(g, questions).Reply(numbers(4, 2))
	withheld(t, "a read before its entry has arrived", read)
	g.n2.append(2, position{3, 2}, 3, script(4, 2, "b"))
	g.wantRead(read, "a", "b")
}

func TestFollowerReadDoesNotWaitForALeaderThatWasReplaced(t *testing.T) {
	g := newRig(t)
	g.n2.append(2, start, 0, nil)
	questions := g.n2.hold(transport.ReadIndex)
	read := g.read(Linearizable)
	await(g, questions)
	g.n3.append(3, position{}, 0, nil)
	if outcome := await(g, read); outcome.Verdict != Refused {
		t.Fatalf("got %+v", outcome)
	}
}

func TestFollowerReadCommitsNoEntryOfAnotherTerm(t *testing.T) {
	g := newRig(t)
	g.n2.append(2, start, 0, script(2, 2, "open", "ghost"))
	g.n3.append(3, position{}, 0, nil)
	questions := g.n3.hold(transport.ReadIndex)
	read := g.read(Linearizable)
	await(g, questions).Reply(numbers(3, 3))
	withheld(t, "a read of an entry that the leader does not have", read)
	g.n3.append(3, position{2, 2}, 0, script(3, 3, "real"))
	g.wantRead(read, "real")
}

func TestLeaseRunsFromWhenItsProbeWasSent(t *testing.T) {
	g := newRig(t)
	g.elect()
	probes := g.n2.hold(transport.Probe)
	g.n3.hold(transport.Probe)
	read := g.read(Lease)
	probe := await(g, probes)
	g.clock.advance(leaseSpan - leaseDriftMargin - 1)
	oblige(probe)
	g.wantRead(read)

	g.wantRead(g.read(Lease))
	g.clock.advance(1)
	read = g.read(Lease)
	withheld(t, "a read after the lease has run out", read)
	oblige(await(g, probes))
	g.wantRead(read)
}

func TestVoteWaitsForTheLeaseThatItBacked(t *testing.T) {
	for name, promise := range map[string]func(*rig){
		"after a probe":   func(g *rig) { await(g, g.n2.send(transport.Probe, func(w *wire.Writer) { w.Bool(true) })) },
		"after a restart": (*rig).restartAtOnce,
	} {
		t.Run("for another "+name, func(t *testing.T) {
			g := newRig(t)
			promise(g)
			vote := g.n3.send(transport.Vote, candidacy{2, 1, firstTerm, false}.write)
			withheld(t, "a vote during the lease", vote)
			g.clock.advance(leaseSpan)
			if !check(decodeDecision(await(g, vote), nil))(t).yes {
				t.Fatal("the vote was denied")
			}
		})
		t.Run("for itself "+name, func(t *testing.T) {
			g := newRig(t)
			promise(g)
			requests := g.n3.hold(transport.Vote)
			g.ok(g.campaignNow())
			g.eventually("n1 has voted for itself", func() bool { return g.stable.read().VoteTerm == 2 })
			withheld(t, "a campaign during the lease", requests)
			g.clock.advance(leaseSpan)
			await(g, requests)
		})
	}
}
