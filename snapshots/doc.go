// Package snapshots saves a processor's state at one log index, and loads it.
//
// Users need it only for a processor that saves its own state. That describes
// the state as [Operation] values, which write named files to a [Writer] and read
// them from a [Reader]. The rest of the package is for the runtime: [Capture]
// freezes the operations, and a [Store] keeps the result as a zip archive with a
// checksummed manifest.
package snapshots
