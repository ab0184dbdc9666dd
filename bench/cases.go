package main

import (
	"fmt"
	"slices"
)

var (
	byRate    = []metric{rate, p50, p99}
	byLatency = []metric{p50, p99, rate}
)

func allTrials() []trial { return slices.Concat(targetTrials(), wayTrials()) }

func targetTrials() []trial { return coreTrials() }

// coreTrials are those of -quick.
func coreTrials() (trials []trial) {
	for _, l := range []load{usualLoad(1, 256), usualLoad(1, 2048), usualLoad(16, 256), usualLoad(16, 2048)} {
		about := fmt.Sprintf("%d clients on %d group(s)", l.clients, l.groups)
		trials = append(trials, trial{
			name: fmt.Sprintf("write-%dg-%dc", l.groups, l.clients), metrics: byRate,
			entrants: enter(l, leaderWrites, troupeAlone, dragonboats, plainRaft),
			targets: []target{
				versusDragonboat("writes/s, "+about, rate, 2),
				versusDragonboat("their p99", p99, 1).at(rate),
			},
		})
	}
	return append(trials, trial{
		name: "latency-1c", metrics: byLatency,
		entrants: enter(usualLoad(1, 1), leaderWrites, troupeAlone, dragonboats, plainRaft),
		targets:  []target{versusDragonboat("one client's write, p50", p50, 0.5)},
	}, trial{
		name: "read-leader", metrics: byRate,
		entrants: enter(usualLoad(1, 256), leaderReads, troupeAlone, dragonboats, plainRaft),
		targets:  []target{versusDragonboat("linearizable reads/s on the leader", rate, 4)},
	}, trial{
		name: "read-follower", metrics: byRate,
		entrants: enter(usualLoad(1, 256), followerReads, troupeAlone, dragonboats),
		targets:  []target{versusDragonboat("linearizable reads/s on a follower", rate, 4)},
	})
}
