package main

const (
	troupeSystem     = "troupe"
	dragonboatSystem = "dragonboat"
	raftSystem       = "raft"
	etcdSystem       = "etcd"
	jetStreamSystem  = "jetstream"
	bareSystem       = "no-raft"
)

var allSystems = []string{troupeSystem, dragonboatSystem, raftSystem, etcdSystem, jetStreamSystem, bareSystem}

// starter returns once every group serves.
type starter func(dir string, l load) (cluster, error)

// contender is a system at one setting, in the clients' process.
type contender struct {
	system, setting string
	start           starter
}

var (
	troupeAlone = []contender{{troupeSystem, "", startTroupe}}
	dragonboats = dragonboatOn(pebble, tanLog)
	plainRaft   = []contender{{raftSystem, "", startPlainRaft}}
	etcd        = []contender{{etcdSystem, "", startEtcd}}
	jetStream   = []contender{{jetStreamSystem, "", startJetStream}}
	bare        = []contender{{bareSystem, "", startBare}}
)

func dragonboatOn(stores ...logStore) (settings []contender) {
	for _, store := range stores {
		settings = append(settings, contender{dragonboatSystem, store.name, store.start})
	}
	return settings
}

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

func named(name string, entrants []entrant) []entrant {
	for i := range entrants {
		entrants[i].name = name
	}
	return entrants
}
