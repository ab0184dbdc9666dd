// Command bench measures Troupe against its peers and its targets.
//
// Each run is a fresh cluster in a process of its own. Machines drift, so the
// systems take turns, and only their ratios are to be trusted.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/troupe/troupe/cmd/node/app"
)

var (
	quick   = flag.Bool("quick", false, "compare writes, latency and reads with Dragonboat and entities with JetStream, and print a JSON line for each case")
	ways    = flag.Bool("ways", false, "time every way in to a node")
	all     = flag.Bool("all", false, "run the extra cases too")
	only    = flag.String("only", "", "run the cases, extra ones included, that match this `regexp`")
	list    = flag.Bool("list", false, "name the chosen cases, and run nothing")
	systems = flag.String("systems", strings.Join(allSystems, ","), "the `systems` to run")

	procs      = flag.Int("procs", 0, "GOMAXPROCS (default: the better of the core count and 8)")
	rounds     = flag.Int("rounds", 3, "runs of each setting")
	duration   = flag.Duration("duration", time.Second, "length of a run, after its warm-up; 400ms with -quick")
	soakLength = flag.Duration("soak", 10*time.Minute, "length of the long run at full load; 0 leaves it out")
	chart      = flag.String("chart", "", "draw the write and read rates as SVG in this `file`")
	dataDir    = flag.String("dir", ".", "where to keep data; it should be on a real disk")

	cpuProfile = flag.String("cpuprofile", "", "write a CPU profile of Troupe's last run, without its set-up, to this `file`")
	memProfile = flag.String("memprofile", "", "write an allocation profile of Troupe's last run to this `file`")
)

func main() {
	if err := dispatch(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// dispatch tells a user's command from those by which this program runs itself.
func dispatch() error {
	if flag.Parse(); *quick {
		*duration, *systems = 400*time.Millisecond, troupeSystem+","+dragonboatSystem+","+jetStreamSystem
		flag.Parse() // What the user gave beats these defaults.
	}
	switch flag.Arg(0) {
	case "":
		return compare()
	case runCommand:
		return runHere(flag.Args()[1:])
	case etcdCommand:
		return serveEtcd(flag.Args()[1:])
	case crowdCommand:
		return fillCrowd(flag.Arg(1))
	case "serve":
		app.Main()
	}
	return fmt.Errorf("unknown argument %q", flag.Arg(0))
}

func compare() error {
	chosen, err := choose()
	if err != nil {
		return err
	}
	if *list {
		for _, t := range chosen {
			fmt.Println(t.name)
		}
		return nil
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var results []result
	for i := 0; i < len(chosen) && ctx.Err() == nil; i++ {
		r, failure := chosen[i].hold(ctx)
		if err = errors.Join(err, failure); failure == nil { // The other cases are still worth having.
			results = append(results, r)
		}
	}
	if *chart != "" {
		err = errors.Join(err, writeChart(*chart, results))
	}
	if *quick {
		return errors.Join(err, printJSON(results))
	}
	printReport(results)
	return err
}

// choose returns the trials that the flags ask for.
func choose() ([]trial, error) {
	if *rounds < 1 || *duration <= 0 || *procs < 0 || *soakLength < 0 {
		return nil, errors.New("-rounds, -duration, -procs and -soak must be positive")
	}
	for system := range strings.SplitSeq(*systems, ",") {
		if !slices.Contains(allSystems, system) {
			return nil, fmt.Errorf("-systems has %q; the systems are %v", system, allSystems)
		}
	}
	pattern, err := regexp.Compile(*only)
	if err != nil {
		return nil, fmt.Errorf("-only: %w", err)
	}
	var trials []trial
	switch {
	case *quick:
		trials = coreTrials()
	case *ways:
		trials = wayTrials()
	case *all || *only != "":
		trials = allTrials()
	default:
		trials = targetTrials()
	}
	trials = slices.DeleteFunc(trials, func(t trial) bool {
		return !pattern.MatchString(t.name) || t.name == soakName && *soakLength == 0 || !slices.ContainsFunc(t.entrants, entrant.wanted)
	})
	if len(trials) == 0 {
		return nil, errors.New("no case is chosen; -all -list names them")
	}
	return trials, nil
}
