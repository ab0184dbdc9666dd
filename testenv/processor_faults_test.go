package testenv_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/snapshots"
	"github.com/troupe/troupe/testenv"
)

// shelfFault is a way to break a shelf, and what the report must say of it.
type shelfFault struct {
	name  string
	alter func(*shelf)
	want  []string
}

func wantShelfFaults(t *testing.T, faults []shelfFault) {
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) { wantProcessorFault(t, shelfWorkload(shelfSpec(), f.alter), f.want...) })
	}
}

// afterShelfSet has then run after each set that succeeds, and give its outcome.
func afterShelfSet(then func(s *shelf, e processors.Entry, data []byte) ([]byte, error)) func(*shelf) {
	return func(s *shelf) {
		s.apply = func(e processors.Entry, data []byte) ([]byte, error) {
			if _, err := s.set(e, data); err != nil {
				return nil, err
			}
			return then(s, e, data)
		}
	}
}

func TestCheckProcessorFindsChance(t *testing.T) {
	shared := map[string][]byte{}
	wantShelfFaults(t, []shelfFault{
		{"map order", afterShelfSet(func(s *shelf, _ processors.Entry, _ []byte) ([]byte, error) {
			return fmt.Append(nil, slices.Collect(maps.Keys(s.Values))), nil
		}), []string{"not deterministic", "at step ", "command set `", "range over a map"}},
		{"clock", afterShelfSet(func(s *shelf, _ processors.Entry, data []byte) ([]byte, error) {
			s.Values[string(data[:1])] = fmt.Append(nil, time.Now().UnixNano())
			return nil, nil
		}), []string{"not deterministic", "query get `", "time.Now"}},
		{"rand in a rejection", afterShelfSet(func(*shelf, processors.Entry, []byte) ([]byte, error) {
			return nil, fmt.Errorf("ticket %d", rand.Int())
		}), []string{"not deterministic", "rejected: ticket"}},
		{"rand in a record", afterShelfSet(func(_ *shelf, e processors.Entry, _ []byte) ([]byte, error) {
			e.Record(fmt.Sprint(rand.Int()), nil)
			return nil, nil
		}), []string{"not deterministic", "the record of changes is"}},
		{"rand in New", func(s *shelf) { s.Values["a"] = fmt.Append(nil, rand.Int()) }, []string{"not deterministic", "at step 0 "}},
		{"shared map", func(s *shelf) { s.Values = shared }, []string{"an idle replica changed", "replicas share state"}},
		{"OnChange", afterShelfSet(func(_ *shelf, e processors.Entry, _ []byte) ([]byte, error) {
			e.OnChange("", nil)
			return nil, nil
		}), []string{"no one watches", "nil pointer", "Use Entry.Record"}},
	})
}

func TestCheckProcessorFindsQueriesThatWrite(t *testing.T) {
	wantShelfFaults(t, []shelfFault{
		{"counting", func(s *shelf) {
			s.query = func(key []byte) ([]byte, error) { s.Sets++; return s.get(key) }
		}, []string{"answered no queries", "a query changes the state"}},
		{"scratch space", func(s *shelf) {
			var scratch atomic.Pointer[[]byte]
			s.query = func(key []byte) ([]byte, error) {
				scratch.Store(&key)
				if s.Sets > 0 && s.Sets < 30 {
					time.Sleep(50 * time.Microsecond) // Long enough for another to begin.
				}
				return s.get(*scratch.Load())
			}
		}, []string{"beside one another", "share a buffer"}},
	})
}

func TestCheckProcessorFindsSharedBytes(t *testing.T) {
	wantShelfFaults(t, []shelfFault{
		{"payload kept", afterShelfSet(func(s *shelf, _ processors.Entry, data []byte) ([]byte, error) {
			s.Values[string(data[:1])] = data[1:]
			return nil, nil
		}), []string{"keeps the payload's bytes"}},
		{"payload changed", afterShelfSet(func(_ *shelf, _ processors.Entry, data []byte) ([]byte, error) {
			data[0] = '!'
			return nil, nil
		}), []string{"changed its payload to `!", "work on a copy"}},
		{"state returned", func(s *shelf) {
			s.query = func(key []byte) ([]byte, error) { return s.Values[string(key)], nil }
		}, []string{"a result aliases the state"}},
		{"buffer reused", func(s *shelf) {
			buffer := make([]byte, 0, 16)
			s.query = func(key []byte) ([]byte, error) { return append(buffer, s.Values[string(key)]...), nil }
		}, []string{"later those bytes were", "query get", "buffer that is used again"}},
	})
}

func TestCheckProcessorFindsBadSnapshots(t *testing.T) {
	saving := func(edit func(*shelfState)) func(*shelf) {
		return func(s *shelf) {
			s.operation.Capture = func() (snapshots.Save, error) {
				frozen := s.clone()
				edit(&frozen)
				return saveShelfJSON(frozen), nil
			}
		}
	}
	capturing := func(capture func(*shelf) snapshots.Save) func(*shelf) {
		return func(s *shelf) { s.operation.Capture = func() (snapshots.Save, error) { return capture(s), nil } }
	}
	wantShelfFaults(t, []shelfFault{
		{"field left out", saving(func(s *shelfState) { s.Sets = 0 }), []string{"loads a snapshot", "command set", "leaves out a field"}},
		{"wake left out", saving(func(s *shelfState) { clear(s.Expires) }), []string{"loads a snapshot", "NextWake", "is  `never`"}},
		{"loaded wrongly", func(s *shelf) {
			s.operation.Load = func(r *snapshots.Reader) error {
				defer func() { s.Values["a"], s.Values["b"] = s.Values["b"], s.Values["a"] }()
				return loadShelfJSON(r, &s.shelfState)
			}
		}, []string{"query get", "Load does not read back"}},
		{"not frozen", capturing(func(s *shelf) snapshots.Save { return saveShelfJSON(s.shelfState) }), []string{"Capture does not freeze"}},
		{"Capture writes", capturing(func(s *shelf) snapshots.Save {
			s.Sets++
			return saveShelfJSON(s.clone())
		}), []string{"takes snapshots", "or changes it"}},
		{"Save fails", capturing(func(*shelf) snapshots.Save {
			return func(*snapshots.Writer) error { return errors.New("no ink") }
		}), []string{`save "shelf": no ink`, "cannot write this state"}},
		{"Load fails", func(s *shelf) {
			s.operation.Load = func(*snapshots.Reader) error { return errors.New("no glasses") }
		}, []string{", Load:", "no glasses"}},
		{"not canonical", func(s *shelf) {
			capturing(func(s *shelf) snapshots.Save { return saveShelfJSON(slices.Collect(maps.Keys(s.Values))) })(s)
			s.operation.Canonical = true
		}, []string{`Canonical snapshot operation "shelf"`, "one state gives different files"}},
		{"reserved name", func(s *shelf) { s.operation.Name = "_shelf" }, []string{"kept for Troupe"}},
	})
}

func TestCheckProcessorFindsALinkedFileThatChanges(t *testing.T) {
	linking := func(rewrite bool) testenv.Workload {
		return shelfWorkload(shelfSpec(), func(s *shelf) {
			path := filepath.Join(t.TempDir(), "json")
			s.operation.Capture = func() (snapshots.Save, error) {
				data, err := json.Marshal(s.shelfState)
				return func(w *snapshots.Writer) error {
					return errors.Join(os.RemoveAll(path), os.WriteFile(path, data, 0o600), w.Link("json", path, nil))
				}, err
			}
			if rewrite {
				afterShelfSet(func(*shelf, processors.Entry, []byte) ([]byte, error) {
					if err := os.Truncate(path, 1); !errors.Is(err, fs.ErrNotExist) {
						return nil, err
					}
					return nil, nil
				})(s)
			}
		})
	}
	testenv.CheckProcessor(t, linking(false))
	wantProcessorFault(t, linking(true), "damaged snapshot", "linked file must never change")
}

func TestCheckProcessorFindsHalts(t *testing.T) {
	wantShelfFaults(t, []shelfFault{
		{"Halt", afterShelfSet(func(*shelf, processors.Entry, []byte) ([]byte, error) {
			return nil, processors.Halt(errors.New("stuck"))
		}), []string{"the replica halts: cannot apply: stuck", "lets through a command"}},
		{"malformed payload", afterShelfSet(func(_ *shelf, _ processors.Entry, data []byte) ([]byte, error) {
			return []byte{"01234"[data[1]-'0']}, nil
		}), []string{"command set `null`", "index out of range", "lets through a command", "processor_faults_test.go"}},
		{"Wake", func(s *shelf) {
			s.wake = func(processors.Entry) error { return errors.New("overslept") }
		}, []string{"Wake:\noverslept", "halts every replica"}},
		{"Close", func(s *shelf) { s.close = func() error { return errors.New("ajar") } }, []string{"Close:\najar"}},
	})
	t.Run("no Check", func(t *testing.T) {
		spec := shelfSpec()
		spec.Commands["set"] = processors.Operation{}
		wantProcessorFault(t, shelfWorkload(spec, func(*shelf) {}), "command set ``", "panic: ", "lets through a command")
	})
	t.Run("New", func(t *testing.T) {
		refuse := func(processors.Replica) (processors.Processor, error) { return nil, errors.New("no room") }
		wantProcessorFault(t, testenv.Workload{Definition: shelfDefinition{shelfSpec(), refuse}, Next: nextShelfCall}, "New:\nno room")
	})
}

func TestCheckProcessorFindsBadDurables(t *testing.T) {
	for _, c := range []struct {
		name  string
		flaws diskShelfFlaws
		want  []string
	}{
		{"applies twice", diskShelfFlaws{appliesTwice: true}, []string{"restarts from its directory", "applied twice"}},
		{"forgets results", diskShelfFlaws{forgetsResults: true}, []string{"the result is  ``", "does not return its first result"}},
		{"overstates Applied", diskShelfFlaws{overstates: true}, []string{"Applied:", "but the replica stopped at entry"}},
		{"commits each command", diskShelfFlaws{commitsEachCommand: true}, []string{"holds part of an entry"}},
		{"merges on Load", diskShelfFlaws{mergesOnLoad: true}, []string{"fell behind", "must replace it"}},
	} {
		t.Run(c.name, func(t *testing.T) { wantProcessorFault(t, diskShelfWorkload(c.flaws), c.want...) })
	}
}
