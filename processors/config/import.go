package config

import (
	"cmp"
	"fmt"

	"github.com/troupe/troupe/processors"
)

// MaxImport is the most documents in one [Import].
const MaxImport = 1000

// Policy says what an import does about a config that exists already.
type Policy string

// An empty Policy is Abort.
const (
	// Abort rejects the whole command with [ErrExists].
	Abort Policy = "abort"
	// Skip leaves the config as it is.
	Skip Policy = "skip"
	// Overwrite gives it a new revision.
	Overwrite Policy = "overwrite"
)

// ImportRequest is the payload of [Import].
type ImportRequest struct {
	Documents []Document `json:"documents,omitzero"`
	Policy    Policy     `json:"policy,omitzero"`
	Author
	// Merge is as in a [PublishRequest].
	Merge bool `json:"merge,omitzero"`
}

// Validate requires well-formed documents, each with a key of its own.
func (r ImportRequest) Validate() error {
	if policy := cmp.Or(r.Policy, Abort); policy != Abort && policy != Skip && policy != Overwrite {
		return fmt.Errorf(`field "policy" is %.80q; it must be abort, skip or overwrite`, policy)
	}
	if len(r.Documents) == 0 || len(r.Documents) > MaxImport {
		return fmt.Errorf(`field "documents" has %d documents; it must have 1 to %d`, len(r.Documents), MaxImport)
	}
	seen := map[Key]bool{}
	for i, d := range r.Documents {
		if err := d.Validate(); err != nil {
			return fmt.Errorf("documents[%d]: %w", i, err)
		}
		if seen[d.WithDefaults()] {
			return fmt.Errorf("documents[%d]: %s is given twice", i, WatchKey(d.Key))
		}
		seen[d.WithDefaults()] = true
	}
	return r.check()
}

// Split divides a request of any size into ones that each fit in a command, keeping
// the documents in order.
func (r ImportRequest) Split() []ImportRequest {
	blank := r
	blank.Documents = []Document{}
	var parts []ImportRequest
	room := 0
	for _, d := range r.Documents {
		size := encodedSize(d)
		if len(parts) == 0 || size > room || len(parts[len(parts)-1].Documents) == MaxImport {
			parts, room = append(parts, blank), processors.MaxPayload-encodedSize(blank)
		}
		last := &parts[len(parts)-1]
		last.Documents, room = append(last.Documents, d), room-size
	}
	return parts
}

// ImportResult is the result of [Import].
type ImportResult struct {
	// Actions has Created, Updated or Skipped for each document, in order.
	Actions []Action `json:"actions"`
}

func (s *store) importAll(e processors.Entry, r ImportRequest) (ImportResult, error) {
	actions := make([]Action, len(r.Documents))
	for i, d := range r.Documents {
		if _, exists := s.Configs.Get(WatchKey(d.Key)); !exists || r.Policy == Overwrite {
			continue
		}
		if r.Policy != Skip {
			return ImportResult{}, fmt.Errorf("%w: %s", ErrExists, WatchKey(d.Key))
		}
		actions[i] = Skipped
	}
	for i, d := range r.Documents {
		if actions[i] != Skipped {
			actions[i] = s.set(e, PublishRequest{d, r.Author, r.Merge}).Action
		}
	}
	return ImportResult{actions}, nil
}
