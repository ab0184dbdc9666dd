package snapshots

// Operation saves and loads one part of a processor's state. A processor may
// have several; all are captured at one log index, and if one fails, the
// snapshot fails.
type Operation struct {
	// Name is unique within the processor. Names that start with "_" are Troupe's.
	Name string
	// Capture freezes the state. No command is applied while it runs, so it
	// should be quick: take a copy-on-write clone and leave the work to Save.
	Capture func() (Save, error)
	// Load fills a new processor, before its first command or query.
	Load func(*Reader) error
	// Canonical says that equal states always give equal files, none of them
	// linked. Replicas compare the checksums of such operations, and of no other.
	Canonical bool
}

// Save writes captured state. It runs beside later commands and other Saves. If the snapshot
// fails first it never runs, so Capture must hold nothing that only Save frees.
type Save func(*Writer) error
