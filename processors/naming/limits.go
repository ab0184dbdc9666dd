package naming

import (
	"cmp"
	"fmt"
	"time"
	"unicode/utf8"
)

// Limits on names, in characters. They are those of Nacos.
const (
	MaxNamespace = 64
	MaxGroup     = 128
	MaxName      = 512
	MaxCluster   = 64
	MaxIP        = 128
)

// Limits on what a command carries.
const (
	// MaxWeight is the highest weight of an instance.
	MaxWeight = 10000
	// MaxMetadata is the most bytes in the keys and values of one map.
	MaxMetadata = 32 << 10
	// MaxText is the most characters in an instance's id, a selector or a check's path.
	MaxText = 4096
	// MaxLeaseID is the most characters in a lease's id.
	MaxLeaseID = 64
	// MaxRenewals is the most leases in one Renew.
	MaxRenewals = 4096
	// MinTTL is the shortest time to live of a lease.
	MinTTL = 100 * time.Millisecond
	// MaxTTL is the longest.
	MaxTTL = 24 * time.Hour
)

// Limits on the state. Replicas must agree on them, so a change needs a new version.
const (
	// MaxRows is the most registrations, leases, services or overlays in a group.
	MaxRows = 1 << 20
	// MaxServiceBytes is the most JSON in a service's metadata, with all its clusters.
	MaxServiceBytes = 1 << 20
)

// checkRoom refuses to add to a table what would not fit.
func checkRoom(what string, held, added int) error {
	if held+added > MaxRows {
		return fmt.Errorf("%w: it holds %d %s; the limit is %d", ErrFull, held, what, MaxRows)
	}
	return nil
}

func checkLength(field, text string, limit int) error {
	if n := utf8.RuneCountInString(text); n > limit {
		return fmt.Errorf("field %q has %d characters; the limit is %d", field, n, limit)
	}
	return nil
}

func checkRequired(field, text string, limit int) error {
	if text == "" {
		return fmt.Errorf("field %q is required, and must not be empty", field)
	}
	return checkLength(field, text, limit)
}

func checkRange[N cmp.Ordered](field string, n, low, high N) error {
	if n >= low && n <= high {
		return nil
	}
	return fmt.Errorf("field %q is %v; it must be from %v to %v", field, n, low, high)
}

// checkOptional is checkRange for a number whose zero stands for a default.
func checkOptional[N ~int | ~int64](field string, n, low, high N) error {
	return checkRange(field, cmp.Or(n, low), low, high)
}

func checkMap(field string, m map[string]string) error {
	if n := textBytes(m); n > MaxMetadata {
		return fmt.Errorf("field %q has %d bytes; the limit is %d", field, n, MaxMetadata)
	}
	return nil
}

func checkEach[V any](field string, values []V, check func(V) error) error {
	for i, value := range values {
		if err := check(value); err != nil {
			return fmt.Errorf("%s[%d]: %w", field, i, err)
		}
	}
	return nil
}

func textBytes(m map[string]string) (n int) {
	for key, value := range m {
		n += len(key) + len(value)
	}
	return n
}
