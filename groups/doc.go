// Package groups runs the replicas of Raft groups. It is the only package that
// drives hashicorp/raft, and it knows nothing of actors.
//
// Users need only what the root package hands them: [Admin] and its reports, the
// descriptions of backups and recoveries, and [Consistency]. The rest is for
// package actors.
//
// An [Engine] holds what the replicas of one node share: the node's identity,
// the write-ahead log, the store of terms and votes, and the peer transport. A
// [Replica] is one run of one group on that node. Its owner must:
//
//  1. call [Engine.Run], start it with [Engine.Start], and start another whenever it stops;
//  2. open a session, by proposing a [Batch] that has none;
//  3. propose each Batch to the leader, and after an [InDoubt] outcome propose
//     the same commands under the same sequence, or never again;
//  4. never block in a callback.
//
// Raft is left with elections and log replication. Snapshots, compaction, reads
// and the answers to callers are ours; traps.go says why.
package groups
