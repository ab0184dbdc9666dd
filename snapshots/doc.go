// Package snapshots saves a processor's state at one log index, and loads it.
//
// A processor describes its state as [Operation] values, which write named
// files to a [Writer] and read them from a [Reader]. The rest of the package is
// for the runtime: [Capture] freezes the operations, and a [Store] keeps the
// result as a zip archive with a checksummed manifest.
package snapshots
