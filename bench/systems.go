package main

import "github.com/lni/dragonboat/v4/plugin/tan"

const (
	troupeSystem     = "troupe"
	dragonboatSystem = "dragonboat"
	raftSystem       = "raft"
)

var allSystems = []string{troupeSystem, dragonboatSystem, raftSystem}

// starter returns once every group serves.
type starter func(dir string, l load) (cluster, error)

// contender is a system at one setting, in the clients' process.
type contender struct {
	system, setting string
	start           starter
}

var (
	troupeAlone = []contender{{troupeSystem, "", startTroupe}}
	dragonboats = []contender{{dragonboatSystem, "Pebble", dragonboatOn(nil)}, {dragonboatSystem, "Tan", dragonboatOn(tan.Factory)}}
	plainRaft   = []contender{{raftSystem, "", startPlainRaft}}
)

// enter has contenders do the same work under the same load.
func enter(l load, do work, contenders ...[]contender) (entrants []entrant) {
	for _, settings := range contenders {
		for _, c := range settings {
			entrants = append(entrants, entrant{system: c.system, name: c.system, setting: c.setting, run: func(dir string) (sample, error) {
				nodes, err := c.start(dir, l)
				if err != nil {
					return sample{}, err
				}
				return do(l.prepare(), nodes)
			}})
		}
	}
	return entrants
}
