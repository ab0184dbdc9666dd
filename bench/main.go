// Command bench measures Troupe against a peer, and through each of its ways in.
// Three replicas and the clients share this process, loopback TCP and one disk.
// Machines drift, so the cases take turns, and only their ratios are to be trusted.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/troupe/troupe/processors/kv"
)

const (
	replicas     = 3
	startTimeout = 30 * time.Second
)

var (
	rounds   = flag.Int("rounds", 5, "runs of each case")
	duration = flag.Duration("duration", 2*time.Second, "length of a run")
	ways     = flag.Bool("ways", false, "time every way in, in place of the comparison")
	profile  = flag.String("cpuprofile", "", "write a CPU profile to this file")
	parent   = flag.String("dir", ".", "where to keep data; it should be on a real disk")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	if *rounds < 1 || *duration <= 0 {
		return errors.New("-rounds and -duration must be positive")
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	fmt.Printf("%s, %d cores; median of %d runs of %v, with the range\n\n",
		runtime.Version(), runtime.NumCPU(), *rounds, *duration)
	if *ways {
		return timeWays()
	}
	return compare()
}

// with runs use on a system in a new directory, and removes both.
func with[System interface{ Close() error }](start func(dir string) (System, error), use func(System) error) error {
	dir, err := os.MkdirTemp(*parent, "bench-data-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	system, err := start(dir)
	if err != nil {
		return err
	}
	return errors.Join(use(system), system.Close())
}

// measure adds one run to s.
func (s *samples) measure(l load, op operation) error {
	runtime.GC() // The last run's garbage is not this one's to collect.
	result, err := l.run(op, *duration)
	*s = append(*s, result)
	return err
}

// compare starts each system anew for each run, since bolt slows as its file
// grows. An fsync holds on to a thread of Go's, so each system also runs with
// more of those than there are cores, and keeps its better figure.
func compare() error {
	fmt.Println("| Clients | Troupe, writes/s | p50 | p99 | hashicorp/raft + raft-boltdb, writes/s | p50 | p99 | Ratio |")
	fmt.Println("|---|---|---|---|---|---|---|---|")
	defer runtime.SetDefaultGOMAXPROCS()
	for _, l := range []load{{1, 128}, {256, 128}, {2048, 128}} {
		var ours, theirs [2]samples
		for range *rounds {
			for i, threads := range []int{runtime.NumCPU(), 4 * runtime.NumCPU()} {
				runtime.GOMAXPROCS(threads)
				err := errors.Join(
					with(startTable, func(c *cluster) error { return ours[i].measure(l, typedWrite(c.leader, tablePut)) }),
					with(startPlainRaft, func(p *plainRaft) error { return theirs[i].measure(l, p.write) }))
				if err != nil {
					return err
				}
			}
		}
		troupe, peer := better(ours), better(theirs)
		fmt.Printf("| %d | %v | %v | %.1f× |\n", l.clients, troupe, peer, troupe.median().rate/peer.median().rate)
	}
	return nil
}

func better(of [2]samples) samples {
	if of[0].median().rate >= of[1].median().rate {
		return of[0]
	}
	return of[1]
}

func timeWays() error {
	fmt.Println("| Way in | Clients | Value, bytes | Writes/s | p50 | p99 | Reads/s | p50 | p99 |")
	fmt.Println("|---|---|---|---|---|---|---|---|---|")
	for _, l := range []load{{1, 128}, {256, 128}, {256, 4 << 10}, {16, 512 << 10}} {
		err := with(startKV, func(c *cluster) error {
			if err := l.fill(typedWrite(c.leader, kv.Put)); err != nil {
				return err
			}
			return withNATS(c.leader, func(nats way) error {
				return withHTTP(c.leader, func(http way) error {
					return timeInTurn(l, []way{
						{"Go", typedWrite(c.leader, kv.Put), typedRead(c.leader)},
						{"Go, on a follower", typedWrite(c.follower, kv.Put), typedRead(c.follower)},
						byActorMessage(c.leader), nats, http,
					})
				})
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func timeInTurn(l load, ways []way) error {
	writes, reads := make([]samples, len(ways)), make([]samples, len(ways))
	for range *rounds {
		for i, w := range ways {
			if err := errors.Join(writes[i].measure(l, w.write), reads[i].measure(l, w.read)); err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
		}
	}
	for i, w := range ways {
		fmt.Printf("| %s | %d | %d | %v | %v |\n", w.name, l.clients, l.valueSize, writes[i], reads[i])
	}
	return nil
}
