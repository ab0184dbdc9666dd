// Package processors is what user code implements: a deterministic state
// machine, which Troupe replicates.
//
// Most processors are built from typed functions, with [Define], [Command] and
// [Query]. Payloads, results and snapshots are then JSON, and a type that would
// not come back from JSON as it went in is refused when the definition is
// registered. Beneath them lies a byte-level contract, [Definition] and
// [Processor], for those who want another encoding or keep their state on disk.
//
// Every call fails with an [*Error], whose [Code] says whether it took effect.
package processors
