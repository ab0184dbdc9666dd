package main

import (
	"errors"
	"runtime/debug"
	"time"

	"github.com/lni/dragonboat/v4/config"
	"github.com/prometheus/procfs"

	"github.com/troupe/troupe"
)

const (
	idleGroups = 1000
	quiesced   = "dragonboat, quiesced"

	// Troupe moves leaders to their usual nodes after ten timeouts, and Dragonboat
	// quiesces a group after twenty.
	settleTime  = 15 * troupe.DefaultElectionTimeout
	quiesceTime = 23 * dragonboatElectionTimeout
)

func idleEntrants() []entrant {
	return []entrant{
		{system: troupeSystem, name: troupeSystem, run: idleTroupe},
		{system: dragonboatSystem, name: dragonboatSystem, setting: smallPebble.name, run: smallPebble.idle(false, settleTime)},
		{system: dragonboatSystem, name: quiesced, setting: smallPebble.name, run: smallPebble.idle(true, quiesceTime)},
	}
}

func idleTroupe(dir string) (sample, error) {
	t, err := planTroupe(dir, defineTable(idleGroups, newTable).definition, troupe.Config{})
	if err == nil {
		err = together(replicas, t.open)
	}
	if err != nil {
		return sample{}, err
	}
	return idleCost(settleTime, t.awaitReady)
}

func (store logStore) idle(quiesce bool, settle time.Duration) func(string) (sample, error) {
	return func(dir string) (sample, error) {
		hosts, err := store.open(dir, usualLoad(idleGroups, 0), func(replica *config.Config) { replica.Quiesce = quiesce })
		if err != nil {
			return sample{}, err
		}
		return idleCost(settle, func() error {
			return together(idleGroups, func(group int) error { return await(func() error { return hosts.serving(group) }) })
		})
	}
}

// idleCost is what this process, with all three nodes in it, takes to do nothing.
func idleCost(settle time.Duration, awaitLeaders func() error) (got sample, err error) {
	if err := awaitLeaders(); err != nil {
		return got, err
	}
	debug.FreeOSMemory() // What starting took is no cost of idling.
	time.Sleep(settle)
	err = profiled(func() error {
		before, err := usage()
		if err != nil {
			return err
		}
		began := time.Now()
		time.Sleep(3 * *duration)
		after, err := usage()
		got.Values = map[metric]float64{
			cores: (after.CPUTime() - before.CPUTime()) / time.Since(began).Seconds(), memory: float64(after.ResidentMemory()),
		}
		return err
	})
	if err != nil {
		return got, err
	}
	debug.FreeOSMemory()
	collected, err := usage()
	got.Values[collectedMemory] = float64(collected.ResidentMemory())
	return got, errors.Join(err, awaitLeaders())
}

func usage() (procfs.ProcStat, error) {
	self, err := procfs.Self()
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return self.Stat()
}
