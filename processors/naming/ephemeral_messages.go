package naming

import (
	"cmp"
	"fmt"
	"time"
)

// RegisterRequest is the payload of [Register].
type RegisterRequest struct {
	// Lease is an id that the caller has chosen at random. One that has ended is refused.
	Lease string `json:"lease"`
	// TTL is the lease's time to live. Without one, the lease must be alive already.
	TTL       time.Duration `json:"ttl,omitzero"`
	Service   Service       `json:"service"`
	Instances []Instance    `json:"instances"`
	// Replace also removes the lease's other instances of the service.
	Replace bool `json:"replace,omitzero"`
}

// Validate holds each field to its limit.
func (r RegisterRequest) Validate() error {
	return cmp.Or(checkLease(r.Lease), checkOptional("ttl", r.TTL, MinTTL, MaxTTL), r.Service.Validate(), checkEach("instances", r.Instances, Instance.Validate))
}

// DeregisterRequest is the payload of [Deregister].
type DeregisterRequest struct {
	Lease     string    `json:"lease"`
	Service   Service   `json:"service"`
	Addresses []Address `json:"addresses"`
}

// Validate holds each field to its limit.
func (r DeregisterRequest) Validate() error {
	return cmp.Or(checkLease(r.Lease), r.Service.Validate(), checkEach("addresses", r.Addresses, Address.Validate))
}

// RenewRequest is the payload of [Renew].
type RenewRequest struct {
	Leases []string `json:"leases"`
}

// Validate allows MaxRenewals leases.
func (r RenewRequest) Validate() error {
	if len(r.Leases) > MaxRenewals {
		return fmt.Errorf(`field "leases" has %d ids; the limit is %d`, len(r.Leases), MaxRenewals)
	}
	return checkEach("leases", r.Leases, checkLease)
}

// RenewResult is the result of [Renew].
type RenewResult struct {
	// Gone lists those of the leases that are not alive.
	Gone []string `json:"gone,omitzero"`
}

// RevokeRequest is the payload of [Revoke].
type RevokeRequest struct {
	Lease string `json:"lease"`
}

// Validate requires a lease.
func (r RevokeRequest) Validate() error { return checkLease(r.Lease) }

// RevokeResult is the result of [Revoke].
type RevokeResult struct {
	// Found says whether the lease was alive.
	Found bool `json:"found"`
}

func checkLease(id string) error { return checkRequired("lease", id, MaxLeaseID) }
