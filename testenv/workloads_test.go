package testenv_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

var chaosWorkloads = []testenv.Workload{
	{Definition: kv.Definition, Next: nextOfKV},
	{Definition: holds, Next: nextOfHolds},
	diskShelfWorkload(diskShelfFlaws{}),
}

func nextOfKV(random *rand.Rand) testenv.Call {
	key := fmt.Sprint("k", random.IntN(8))
	value := []byte(strconv.Itoa(random.IntN(1000)))
	switch random.IntN(12) {
	case 0:
		return testenv.Command(kv.Put, kv.PutRequest{Key: key, Value: []byte(`"` + strings.Repeat("x", random.IntN(3000)) + `"`)})
	case 1:
		return testenv.Command(kv.Put, kv.PutRequest{Key: key, Value: value})
	case 2:
		return testenv.Command(kv.CAS, kv.CASRequest{Key: key, Value: value})
	case 3:
		return testenv.Command(kv.Delete, kv.DeleteRequest{Key: key})
	case 4, 5:
		return testenv.Command(kv.Add, kv.AddRequest{Key: key, Delta: 1})
	case 6:
		return testenv.Query(kv.List, kv.ListRequest{Prefix: "k", Limit: 3})
	}
	return testenv.Query(kv.Get, kv.GetRequest{Key: key})
}

// seats are held for a while, so their state depends on both of an entry's clocks.
// They have shards, a waker and the default snapshot, none of which kv has.
type seats struct {
	HeldUntil map[string]time.Duration
	LastHold  time.Time
	Lapsed    int
}

func (s *seats) NextWake() (next time.Duration, ok bool) {
	for _, until := range s.HeldUntil {
		if !ok || until < next {
			next, ok = until, true
		}
	}
	return next, ok
}

func (s *seats) Wake(e processors.Entry) error {
	for seat, until := range s.HeldUntil {
		if until <= e.Elapsed {
			delete(s.HeldUntil, seat)
			s.Lapsed++
		}
	}
	return nil
}

var (
	holds = processors.Define("holds", func() *seats { return &seats{HeldUntil: map[string]time.Duration{}} }, processors.Shards(2))
	hold  = processors.Command(holds, "hold", func(s *seats, e processors.Entry, seat string) (time.Duration, error) {
		if _, held := s.HeldUntil[seat]; held {
			return 0, errors.New("the seat is held")
		}
		s.HeldUntil[seat], s.LastHold = e.Elapsed+200*time.Millisecond, e.Time
		return s.HeldUntil[seat], nil
	})
	allSeats = processors.Query(holds, "all", func(s *seats, _ struct{}) (*seats, error) { return s, nil })
)

func nextOfHolds(random *rand.Rand) testenv.Call {
	if random.IntN(2) == 0 {
		return testenv.Query(allSeats, struct{}{})
	}
	return testenv.Command(hold, fmt.Sprint("seat ", random.IntN(4)))
}
