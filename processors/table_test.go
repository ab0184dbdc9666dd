package processors_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/testenv"
)

func TestTableAgreesWithAMapAndItsFrozenCopiesStayPut(t *testing.T) {
	key := rapid.StringMatching(`[abé]{0,3}`)
	rapid.Check(t, func(t *rapid.T) {
		var table processors.Table[int]
		model, frozenModel, frozen := map[string]int{}, map[string]int{}, table.Freeze()
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				k, v := key.Draw(t, "key"), rapid.Int().Draw(t, "value")
				model[k] = v
				table.Set(k, v)
			},
			"delete": func(t *rapid.T) {
				k := key.Draw(t, "key")
				if _, had := model[k]; table.Delete(k) != had {
					t.Fatalf("Delete(%q) is not %v", k, had)
				}
				delete(model, k)
			},
			"freeze": func(*rapid.T) { frozenModel, frozen = maps.Clone(model), table.Freeze() },
			"range": func(t *rapid.T) {
				prefix, from := key.Draw(t, "prefix"), key.Draw(t, "from")
				want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(k string) bool { return k < from || !strings.HasPrefix(k, prefix) })
				var got []string
				for k := range table.Range(prefix, from) {
					got = append(got, k)
				}
				if !slices.Equal(got, want) {
					t.Fatalf("got %q, want %q", got, want)
				}
			},
			"": func(t *rapid.T) {
				if !maps.Equal(maps.Collect(table.All()), model) || table.Len() != len(model) || !maps.Equal(maps.Collect(frozen), frozenModel) {
					t.Fatalf("it has %v and froze %v; want %v and %v", maps.Collect(table.All()), maps.Collect(frozen), model, frozenModel)
				}
			},
		})
	})
}

// warehouse has a table wherever one can be.
type warehouse struct {
	Top    processors.Table[[]byte]
	Inner  struct{ Table processors.Table[int] }
	Behind *processors.Table[int]
	Within map[string]processors.Table[int]
	Count  int
}

func TestTablesSurviveTheDefaultSnapshotAnywhereInAState(t *testing.T) {
	d := processors.Define("warehouse", func() *warehouse {
		w := &warehouse{Behind: &processors.Table[int]{}, Within: map[string]processors.Table[int]{}}
		w.Top.Set("k0", []byte("there from the start"))
		return w
	})
	store := processors.Command(d, "store", func(w *warehouse, _ processors.Entry, key string) (bool, error) {
		w.Count++
		if !w.Top.Delete(key) {
			w.Top.Set(key, []byte{0xFF, byte(w.Count)})
		}
		w.Inner.Table.Set(key, w.Count)
		w.Behind.Set(key, w.Count)
		within := w.Within["a"]
		within.Set(key, w.Count)
		w.Within["a"] = within
		return true, nil
	})
	all := processors.Query(d, "all", func(w *warehouse, _ struct{}) (*warehouse, error) { return w, nil })
	testenv.CheckProcessor(t, testenv.Workload{Definition: d, Next: func(r *rand.Rand) testenv.Call {
		if r.IntN(3) == 0 {
			return testenv.Query(all, struct{}{})
		}
		return testenv.Command(store, fmt.Sprint("k", r.IntN(20)))
	}})
}

func TestATableOfValuesThatJSONWouldChangeIsRefused(t *testing.T) {
	type secret struct{ hidden int }
	type state struct{ Secrets processors.Table[secret] }
	_, err := processors.Define("vault", func() *state { return &state{} }).Describe()
	if err == nil || !strings.Contains(err.Error(), "state.Secrets[].hidden: the field is unexported") {
		t.Errorf("got %v for %+v", err, secret{hidden: 1})
	}
}

func TestLeasesExpireOnTimeAndGetItAgainUnderANewLeader(t *testing.T) {
	var leases processors.Leases
	at := func(term uint64, seconds time.Duration) processors.Entry {
		return processors.Entry{Term: term, Elapsed: seconds * time.Second}
	}
	for _, id := range []string{"lapsed", "renewed", "ended", "inherited"} {
		leases.Keep(at(1, 0), id, 10*time.Second)
	}
	leases.End("ended")
	leases.Keep(at(1, 1), "renewed", 10*time.Second)
	leases.Keep(at(1, 5), "inherited", 10*time.Second)
	for _, step := range []struct {
		entry processors.Entry
		want  string
	}{{at(1, 9), "[] 10s"}, {at(1, 10), "[lapsed] 11s"}, {at(1, 11), "[renewed] 15s"}, {at(2, 16), "[] 26s"}, {at(2, 26), "[inherited] 0s"}} {
		ended := leases.Expire(step.entry)
		if next, _ := leases.NextWake(); fmt.Sprint(ended, " ", next) != step.want {
			t.Errorf("at %v: got %v %v, want %s", step.entry.Elapsed, ended, next, step.want)
		}
	}
}
