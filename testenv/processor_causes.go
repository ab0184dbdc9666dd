package testenv

// Why a call usually fails on a single replica.
const (
	causeHalt = "Check, or the payload's Validate, lets through a command that Apply cannot run, and every replica would halt at it. " +
		"Refuse the payload there; if it depends on the state, return an error from the command."
	causeWake           = "NextWake or Wake panics, or Wake returns an error. Either halts every replica."
	causeLifecycle      = "New or Close fails. Replica.Dir and its parents may not exist yet, and several replicas are open at once."
	causeSave           = "a snapshot operation is ill-formed or cannot write this state, so the log would never be compacted."
	causeChangedPayload = "the payload is decoded or edited in place. Its bytes are the log's: work on a copy."
	causeChangedLoan    = "a result aliases the state, or a buffer that is used again. Hand out a copy."
	causeNotCanonical   = "the operation is marked Canonical, but one state gives different files: it writes a map in its own order, " +
		"or a time. Sort what it writes, or drop the mark."
)

// What is usually to blame when a replica differs from the first.
var (
	suspectChance = drillSuspicion{
		"two replicas that ran the same calls differ",
		"the processor is not deterministic. Look for a range over a map, time.Now, rand, a goroutine, " +
			"a package variable that changes, or a pointer printed in an error.",
	}
	suspectSharing = drillSuspicion{
		"an idle replica changed while another ran commands",
		"replicas share state, through a package variable or a map, slice or pointer that New gives to each. " +
			"If not, a query reads the clock.",
	}
	suspectQueries = drillSuspicion{
		"a replica that answered no queries differs from one that did",
		"a query changes the state, as by counting, sorting in place, or adding a missing key to a map.",
	}
	suspectCrowding = drillSuspicion{
		"a replica answers differently when queries run beside one another",
		"queries share a buffer or a cache. Run with -race to find it.",
	}
	suspectWatching = drillSuspicion{
		"a replica that no one watches differs",
		"a command calls Entry.OnChange or depends on it, and it may be nil. Use Entry.Record.",
	}
	suspectKeptPayload = drillSuspicion{
		"a replica differs when each payload is overwritten after its call",
		"the processor keeps the payload's bytes, or a slice of them. Keep a copy.",
	}
	suspectAliasing = drillSuspicion{
		"a replica differs when each result is overwritten after its call",
		"a result aliases the state. Return a copy.",
	}
	suspectSaving = drillSuspicion{
		"a replica that takes snapshots fails, or differs from one that takes none",
		"Capture, Flush or Save cannot write this state, or changes it.",
	}
	suspectLoading = drillSuspicion{
		"a replica that loads a snapshot fails, or differs from one that ran every command",
		"Save leaves out a field, or Load does not read back what Save wrote or rebuild what is derived from it, such as the next wake. " +
			"If only a checksum differs, the files of a Canonical operation may depend on how the state was reached.",
	}
	suspectThawing = drillSuspicion{
		"a snapshot is wrong when commands run between its Capture and its Load",
		"Capture does not freeze the state. Save runs beside later commands, so it needs a deep or copy-on-write clone, " +
			"and a linked file must never change.",
	}
	suspectReplay = drillSuspicion{
		"a Durable replica that restarts from its directory fails, or differs from one that kept running",
		"a command with Entry.Replayed set is applied twice, or does not return its first result; " +
			"or Applied is not the last entry that the disk holds.",
	}
	suspectTornEntry = drillSuspicion{
		"a Durable replica that stops between two commands of one entry restarts wrongly",
		"the disk holds part of an entry. Commit an entry only when it is known to be whole: when a later one begins, or at Capture.",
	}
	suspectLeftovers = drillSuspicion{
		"a Durable replica that fell behind differs after it loads a newer snapshot",
		"Load adds to what the directory holds. It must replace it.",
	}
)
