package locks

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/troupe/troupe/processors"
)

// Limits.
const (
	MinTTL = 100 * time.Millisecond
	MaxTTL = 30 * 24 * time.Hour
	// MaxLeases is the most that live at once.
	MaxLeases = 1 << 20
	// MaxClaims is the most locks that one lease holds or waits for.
	MaxClaims = 256
	// MaxValue is the most bytes in a holder's value.
	MaxValue = 1024
	// MaxPage is the most locks in one page of List.
	MaxPage = 512
)

// LeaseID names a lease. None is used twice, and none is 0.
type LeaseID uint64

// Token is a fencing token. It stays below 2^53, so any reader of JSON can hold it.
type Token uint64

// TTL is a time to live. In JSON it is text, such as "15s".
type TTL time.Duration

// MarshalText implements encoding.TextMarshaler.
func (t TTL) MarshalText() ([]byte, error) { return []byte(time.Duration(t).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *TTL) UnmarshalText(text []byte) error {
	d, err := time.ParseDuration(string(text))
	if *t = TTL(d); err != nil {
		return fmt.Errorf(`%.40q is not a duration, such as "15s"`, text)
	}
	return nil
}

// GrantRequest is the payload of [Grant].
type GrantRequest struct {
	TTL TTL `json:"ttl"`
}

// Validate checks the time to live.
func (r GrantRequest) Validate() error {
	if ttl := time.Duration(r.TTL); ttl < MinTTL || ttl > MaxTTL {
		return fmt.Errorf(`field "ttl" is %v; it must be from %v to %v`, ttl, MinTTL, MaxTTL)
	}
	return nil
}

// Lease is the result of [Grant] and [Renew]. It lasts for at least TTL from the
// moment at which that call was made.
type Lease struct {
	Lease LeaseID `json:"lease"`
	TTL   TTL     `json:"ttl"`
}

// LeaseRequest is the payload of [Renew] and [Revoke].
type LeaseRequest struct {
	Lease LeaseID `json:"lease"`
}

// Validate requires a lease.
func (r LeaseRequest) Validate() error {
	if r.Lease == 0 {
		return errors.New(`field "lease" is required`)
	}
	return nil
}

// AcquireRequest is the payload of [Acquire].
type AcquireRequest struct {
	Name  string  `json:"name"`
	Lease LeaseID `json:"lease"`
	// Value tells others about the holder, such as its address.
	Value string `json:"value,omitzero"`
	// Wait joins the queue of a lock that is held. The lease then gets it in its turn.
	Wait bool `json:"wait,omitzero"`
}

// Validate requires a name and a lease.
func (r AcquireRequest) Validate() error {
	if len(r.Value) > MaxValue {
		return fmt.Errorf(`field "value" has %d bytes; the limit is %d`, len(r.Value), MaxValue)
	}
	return ReleaseRequest{r.Name, r.Lease}.Validate()
}

// ReleaseRequest is the payload of [Release].
type ReleaseRequest struct {
	Name  string  `json:"name"`
	Lease LeaseID `json:"lease"`
}

// Validate requires a name and a lease.
func (r ReleaseRequest) Validate() error {
	return cmp.Or(GetRequest{r.Name}.Validate(), LeaseRequest{r.Lease}.Validate())
}

// Ended is the result of [Revoke] and [Release].
type Ended struct {
	// Found says whether there was anything to end.
	Found bool `json:"found"`
}

// GetRequest is the payload of [Get].
type GetRequest struct {
	Name string `json:"name"`
}

// Validate requires a name.
func (r GetRequest) Validate() error { return processors.CheckID("name of a lock", r.Name) }

// Holder is who has a lock. If no one does, its lease and token are 0.
type Holder struct {
	Name  string  `json:"name"`
	Lease LeaseID `json:"lease"`
	Token Token   `json:"token"`
	Value string  `json:"value,omitzero"`
}

// Acquired is the result of [Acquire].
type Acquired struct {
	// Held says whether the caller's lease has the lock. If not, it waits behind Holder.
	Held   bool   `json:"held"`
	Holder Holder `json:"holder"`
}

// ListRequest is the payload of [List]. Every field is optional.
type ListRequest struct {
	Prefix string `json:"prefix,omitzero"`
	// After skips the names up to and including this one.
	After string `json:"after,omitzero"`
}

// ListResult is the result of [List].
type ListResult struct {
	Locks []Holder `json:"locks"`
	// More says that the page was cut: ask again, after its last name.
	More bool `json:"more"`
}
