package groups

import (
	"slices"
	"testing"
)

// n1 returns with 10,000 entries of term 2, of which only the first two were
// committed. n3 leads in term 3, and is played as Raft would play it.
const staleEntries, lastShared = 10_000, 3

func returnWithALongSuffix(t *testing.T) *rig {
	g := newRig(t)
	g.n2.append(2, start, lastShared, script(2, 2, append([]string{"open", "shared"}, slices.Repeat([]string{"ghost"}, staleEntries-2)...)...))
	g.wantWords(lastShared, "shared")
	g.restart() // It forgets how far it had committed.
	return g
}

// retreat searches from beyond n1's log for an entry that both hold, as far back
// as oldest. It returns where the search ended.
func (g *rig) retreat(oldest uint64) (previous uint64) {
	g.Helper()
	previous = 2 * staleEntries
	for trips := 1; previous >= oldest; trips++ {
		term := uint64(3)
		if previous <= lastShared {
			term, _ = g.log.Term(previous)
		}
		response := g.n3.try(3, position{previous, term}, 2*staleEntries, nil)
		if response.Success {
			break
		}
		if trips > 12 {
			g.Fatalf("after %d round trips the leader is still at entry %d", trips, previous)
		}
		previous = min(previous-1, response.LastLog)
	}
	return previous
}

func TestLongSuffixIsReplacedFromTheLeadersLog(t *testing.T) {
	g := returnWithALongSuffix(t)
	previous := max(g.retreat(1), start.index) // which founded the group
	leaders := slices.Concat(script(2, 2, "open", "shared"), script(4, 3, "real"))
	term, _ := g.log.Term(previous)
	g.n3.append(3, position{previous, term}, 2*staleEntries, leaders[previous-1:])
	g.wantWords(4, "shared", "real")
	if _, last := g.log.Bounds(); last != 4 {
		t.Fatalf("the log still runs to entry %d", last)
	}
}

func TestLongSuffixIsReplacedByTheLeadersSnapshot(t *testing.T) {
	g := returnWithALongSuffix(t)
	const compacted = staleEntries / 2
	g.retreat(compacted)
	g.n3.step(snapshotStep{phase: phaseOffer, leaderTerm: 3, index: compacted, term: 3})
	g.n3.finishSnapshot(g.archive(compacted, 3, "shared", "saved"))
	g.n3.append(3, position{compacted, 3}, 2*staleEntries, script(compacted+1, 3, "real"))
	g.wantWords(compacted+1, "shared", "saved", "real")
}
