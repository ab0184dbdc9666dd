package main

import (
	"fmt"
	"slices"
)

var (
	byRate    = []metric{rate, p50, p99}
	byLatency = []metric{p50, p99, rate}
)

func allTrials() []trial { return slices.Concat(targetTrials(), extraTrials(), wayTrials()) }

func targetTrials() []trial {
	return slices.Concat(coreTrials(), []trial{
		readAfterWriteTrial(), followerWriteTrial(), routerTrial(256), routerTrial(2048),
		processesTrial(), slowLinkTrial(), failoverTrial(), idleTrial(), soakTrial(), hotEntityTrial(),
		coldEntitiesTrial(), crowdTrial(), wakeTrial(), watchTrial(),
	}, registryTrials(), tlsTrials())
}

// coreTrials are those of -quick. etcd and JetStream have one group only, and
// neither JetStream nor a follower of plain Raft has linearizable reads.
func coreTrials() []trial {
	return []trial{
		writeTrial(usualLoad(1, 256), plainRaft, etcd, jetStream), writeTrial(usualLoad(1, 2048), plainRaft, etcd, jetStream, bare),
		writeTrial(usualLoad(16, 256), plainRaft), writeTrial(usualLoad(16, 2048), plainRaft),
		{
			name: "latency-1c", metrics: byLatency,
			entrants: enter(usualLoad(1, 1), leaderWrites, troupeAlone, dragonboats, plainRaft, etcd, jetStream),
			targets:  []target{versus("one client's write, p50", p50, troupeSystem, dragonboatSystem, 0.5)},
		}, {
			name: "read-leader", metrics: byRate,
			entrants: enter(usualLoad(1, 256), leaderReads, troupeAlone, dragonboats, plainRaft, etcd, bare),
			targets:  []target{versus("linearizable reads/s on the leader", rate, troupeSystem, dragonboatSystem, 4)},
		}, {
			name: "read-follower", metrics: byRate,
			entrants: enter(usualLoad(1, 256), followerReads, troupeAlone, dragonboats, etcd),
			targets:  []target{versus("linearizable reads/s on a follower", rate, troupeSystem, dragonboatSystem, 4)},
		},
		manyEntitiesTrial(),
	}
}

func writeTrial(l load, otherPeers ...[]contender) trial {
	about := fmt.Sprintf("%d clients, %d groups", l.clients, l.groups)
	if l.groups == 1 {
		about = fmt.Sprintf("%d clients, 1 group", l.clients)
	}
	return trial{
		name: fmt.Sprintf("write-%dg-%dc", l.groups, l.clients), metrics: byRate,
		entrants: enter(l, leaderWrites, troupeAlone, dragonboats, slices.Concat(otherPeers...)),
		targets: []target{
			versus("writes/s, "+about, rate, troupeSystem, dragonboatSystem, 2),
			versus("write p99, "+about, p99, troupeSystem, dragonboatSystem, 1).at(rate),
		},
	}
}

func readAfterWriteTrial() trial {
	const read, write = "troupe, the read", "troupe, a write"
	l := usualLoad(1, 1)
	return trial{
		name: "follower-read-after-write", metrics: byLatency,
		entrants: slices.Concat(named(read, enter(l, followerReadsAfterWrites, troupeAlone)), named(write, enter(l, leaderWrites, troupeAlone))),
		targets:  []target{versus("a follower's read just after a write, p50", p50, read, write, 1)},
	}
}

func followerWriteTrial() trial {
	const follower, leader = "troupe, on a follower", "troupe, on the leader"
	l := usualLoad(1, 2048)
	return trial{
		name: "follower-write", metrics: byRate,
		entrants: slices.Concat(named(follower, enter(l, followerWrites, troupeAlone)), named(leader, enter(l, leaderWrites, troupeAlone))),
		targets:  []target{versus("writes/s sent to a follower, 2048 clients", rate, follower, leader, 0.7)},
	}
}

func routerTrial(clients int) trial {
	l := usualLoad(1, clients)
	return trial{
		name: fmt.Sprintf("router-%dc", clients), metrics: byRate,
		entrants: slices.Concat(routerEntrants(l), enter(l, leaderWrites, dragonboats)),
		targets:  []target{versus(fmt.Sprintf("single messages/s to the router actor, %d in flight", clients), rate, byClientActors, dragonboatSystem, 1)},
	}
}

func processesTrial() trial {
	const nats, http, grpc = "troupe over NATS", "troupe over HTTP", "etcd over gRPC"
	writes := func(f fleet) (sample, error) { return usualLoad(1, 256).prepare().writes(f.leader) }
	return trial{
		name: "processes", metrics: byRate,
		entrants: []entrant{
			troupeOverNATS.enter(troupeSystem, nats, writes), troupeOverHTTP.enter(troupeSystem, http, writes), etcdOverGRPC.enter(etcdSystem, grpc, writes),
		},
		targets: []target{
			versus("writes/s, separate processes, over NATS", rate, nats, grpc, 2),
			versus("writes/s, separate processes, over HTTP", rate, http, grpc, 2),
		},
	}
}

func slowLinkTrial() trial {
	return trial{
		name: "slow-link", metrics: byLatency,
		entrants: []entrant{{system: troupeSystem, name: troupeSystem, run: writeOverSlowLinks}, {system: troupeSystem, name: linkRoundTrip, run: pingSlowly}},
		targets:  []target{versus(fmt.Sprintf("write p50, %v round trip, %d writes/s", roundTrip, slowLinkRate), p50, troupeSystem, linkRoundTrip, 1.3)},
	}
}

func failoverTrial() trial {
	return trial{
		name: "failover", metrics: []metric{elapsed},
		rounds:   2**rounds - 1, // Timeouts are random, so one run says little.
		entrants: []entrant{troupeOverHTTP.enter(troupeSystem, troupeSystem, failover), etcdOverGRPC.enter(etcdSystem, etcdSystem, failover)},
		targets:  []target{versus("`kill -9` of the leader to the next write", elapsed, troupeSystem, etcdSystem, 0.5)},
	}
}

func idleTrial() trial {
	about := fmt.Sprint(idleGroups, " idle groups, ")
	return trial{
		name: "idle", metrics: []metric{cores, memory, collectedMemory},
		rounds:   max(1, *rounds/3), // A run is long, and varies little.
		entrants: idleEntrants(),
		targets: []target{
			versus(about+"CPU", cores, troupeSystem, dragonboatSystem, 1), versus(about+"memory", memory, troupeSystem, dragonboatSystem, 0.5),
			versus(about+"CPU", cores, troupeSystem, quiesced, 1), versus(about+"memory", memory, troupeSystem, quiesced, 0.5),
		},
	}
}

func soakTrial() trial {
	const long, short = "troupe, long run", "troupe, short run"
	const levelGrowth = 1.1
	l := usualLoad(1, 2048)
	about := fmt.Sprintf("%v at full load, ", *soakLength)
	of := func(m metric) figure { return figure{long, m, rate} }
	return trial{
		name: soakName, metrics: []metric{rate, elections, snapshotCount, middleMemory, lateMemory, middleDisk, lateDisk},
		entrants: append(named(short, enter(l, leaderWrites, troupeAlone)), entrant{
			system: troupeSystem, name: long, once: true, run: func(dir string) (sample, error) { return soak(dir, l.withKeys(soakKeys)) },
		}),
		targets: []target{
			versus(about+"writes/s on a million keys", rate, long, short, 0.8),
			{about: about + "elections", ours: of(elections)},
			{about + "peak memory in the last third", of(lateMemory), of(middleMemory), levelGrowth},
			{about + "peak disk in the last third", of(lateDisk), of(middleDisk), levelGrowth},
		},
	}
}

// extraTrials have no targets.
func extraTrials() (trials []trial) {
	writes := func(name string, l load, peer []contender) trial {
		return trial{name: name, metrics: byRate, entrants: enter(l, leaderWrites, troupeAlone, peer)}
	}
	alone := func(name string, run func(string) (sample, error), metrics ...metric) trial {
		return trial{name: name, metrics: metrics, entrants: []entrant{{system: troupeSystem, name: troupeSystem, run: run}}}
	}
	snapshot := func(keys int) trial {
		run := func(dir string) (sample, error) { return moveSnapshot(dir, keys) }
		return alone(fmt.Sprint("snapshot-", keys, "-keys"), run, saving, transferring, loading)
	}
	return []trial{
		writes("values-16B", usualLoad(1, 256).withValues(16), dragonboats),
		writes("values-4KB", usualLoad(1, 256).withValues(4<<10), dragonboats),
		writes("values-512KB", usualLoad(1, 16).withValues(512<<10), dragonboats),
		writes("groups-128", usualLoad(128, 2048), dragonboatOn(pebble)),
		alone("startup", startOnLargeLog, elapsed, disk),
		snapshot(usualKeys), snapshot(10 * usualKeys),
	}
}
