package groups

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/wire"
)

// Forgetting a session is always safe, since its batches are then refused.
const (
	sessionIdleLimit = 10 * time.Minute
	maxSessions      = 1024
)

// sessions makes each batch take effect at most once, and in its sender's order.
type sessions struct {
	lastID uint64 // ids are never reused
	byID   map[uint64]*session
	ruling Ruling // of the last decided batch that was applied
}

type session struct {
	floor    uint64        // no lower sequence may be applied
	last     uint64        // the highest sequence applied
	seen     time.Duration // the elapsed time of its latest batch
	receipts []receipt     // of the applied sequences from floor on
}

type receipt struct {
	sequence uint64
	results  []Result
}

func (t *sessions) open(now time.Duration) uint64 {
	maps.DeleteFunc(t.byID, func(_ uint64, s *session) bool { return now-s.seen > sessionIdleLimit })
	if len(t.byID) >= maxSessions {
		delete(t.byID, slices.MinFunc(slices.Collect(maps.Keys(t.byID)), func(a, b uint64) int {
			return cmp.Or(cmp.Compare(t.byID[a].seen, t.byID[b].seen), cmp.Compare(a, b))
		}))
	}
	t.lastID++
	t.byID[t.lastID] = &session{seen: now}
	return t.lastID
}

// apply calls run if b is new, in order, and not decided on an outdated basis.
func (t *sessions) apply(b Batch, now time.Duration, run func([]Command) ([]Result, error)) (Outcome, error) {
	if b.Session == 0 {
		return Outcome{Verdict: Served, Session: t.open(now)}, nil
	}
	s, ok := t.byID[b.Session]
	if !ok {
		return Outcome{Verdict: Expired, Reason: "the group has forgotten this node's session"}, nil
	}
	s.seen, s.floor = now, max(s.floor, b.Floor)
	s.receipts = slices.DeleteFunc(s.receipts, func(r receipt) bool { return r.sequence < s.floor })
	for _, r := range s.receipts {
		if r.sequence == b.Sequence {
			return Outcome{Verdict: Served, Results: r.results}, nil
		}
	}
	switch {
	case b.Sequence < s.floor || b.Sequence <= s.last:
		return Outcome{Verdict: Refused, Reason: "a later batch has overtaken this one"}, nil
	case b.After >= s.floor && b.After > s.last:
		return Outcome{Verdict: Refused, Reason: "an earlier batch is missing"}, nil
	case b.Decided != Ruling{} && b.Basis != t.ruling:
		return Outcome{Verdict: Refused, Reason: "the batch was decided on top of one that was not applied"}, nil
	}
	results, err := run(b.Commands)
	if err != nil {
		return Outcome{}, err
	}
	s.last, t.ruling = b.Sequence, cmp.Or(b.Decided, t.ruling)
	s.receipts = append(s.receipts, receipt{b.Sequence, results})
	return Outcome{Verdict: Served, Results: results, Fresh: true}, nil
}

func (t *sessions) write(w *wire.Writer) {
	w.Uint(t.lastID)
	t.ruling.write(w)
	w.Count(len(t.byID))
	for _, id := range slices.Sorted(maps.Keys(t.byID)) {
		s := t.byID[id]
		w.Uint(id)
		w.Uint(s.floor)
		w.Uint(s.last)
		w.Int(int64(s.seen))
		w.Count(len(s.receipts))
		for _, r := range s.receipts {
			w.Uint(r.sequence)
			writeResults(w, r.results)
		}
	}
}

func (t *sessions) read(r *wire.Reader) {
	t.lastID, t.ruling = r.Uint(), readRuling(r)
	for range r.Count() {
		id := r.Uint()
		s := &session{floor: r.Uint(), last: r.Uint(), seen: time.Duration(r.Int())}
		for range r.Count() {
			s.receipts = append(s.receipts, receipt{r.Uint(), readResults(r)})
		}
		t.byID[id] = s
	}
}
