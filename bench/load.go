package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

// operation is one call of a closed-loop client. value is a JSON string.
type operation func(ctx context.Context, key string, value []byte) error

// load is what the clients do.
type load struct {
	clients   int
	valueSize int
}

// keys returns 16-byte keys: 65,536 of them, or fewer where that many values
// would take over 64 MiB.
func (l load) keys() []string {
	keys := make([]string, min(1<<16, (64<<20)/l.valueSize))
	for i := range keys {
		keys[i] = fmt.Sprintf("key-%012d", i)
	}
	return keys
}

func (l load) value() []byte { return []byte(`"` + strings.Repeat("v", l.valueSize) + `"`) }

// fill writes every key once.
func (l load) fill(write operation) error {
	keys, value := l.keys(), l.value()
	const writers = 32
	errs := make([]error, writers)
	var running sync.WaitGroup
	for w := range writers {
		running.Go(func() {
			for i := w; i < len(keys) && errs[w] == nil; i += writers {
				errs[w] = write(context.Background(), keys[i], value)
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}

// sample is what one run measured.
type sample struct {
	rate     float64 // calls a second
	p50, p99 time.Duration
}

// run counts the calls that finish in the given time, after a warm-up of a
// quarter of it. Any failed call fails the run.
func (l load) run(op operation, duration time.Duration) (sample, error) {
	keys, value := l.keys(), l.value()
	from := time.Now().Add(duration / 4)
	until := from.Add(duration)
	latencies, errs := make([][]time.Duration, l.clients), make([]error, l.clients)
	var running sync.WaitGroup
	for client := range l.clients {
		running.Go(func() {
			for began := time.Now(); began.Before(until) && errs[client] == nil; {
				errs[client] = op(context.Background(), keys[rand.IntN(len(keys))], value)
				ended := time.Now()
				if ended.After(from) && ended.Before(until) {
					latencies[client] = append(latencies[client], ended.Sub(began))
				}
				began = ended
			}
		})
	}
	running.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return sample{}, errs[i]
	}
	all := slices.Concat(latencies...)
	if len(all) == 0 {
		return sample{}, errors.New("no call finished in time")
	}
	slices.Sort(all)
	return sample{float64(len(all)) / duration.Seconds(), all[len(all)/2], all[len(all)*99/100]}, nil
}

// samples are the runs of one case.
type samples []sample

// median is the run with the middle rate.
func (s samples) median() sample { return s.sorted()[len(s)/2] }

func (s samples) sorted() samples {
	return slices.SortedFunc(slices.Values(s), func(a, b sample) int { return int(a.rate - b.rate) })
}

func (s samples) String() string {
	sorted, median := s.sorted(), s.median()
	return fmt.Sprintf("%.0f (%.0f to %.0f) | %v | %v", median.rate, sorted[0].rate, sorted[len(s)-1].rate,
		median.p50.Round(time.Microsecond), median.p99.Round(time.Microsecond))
}
