// Package kv is a replicated map from strings to JSON values, with versions.
//
// Every write gives its key a version above all that the group has given
// before, so a version never returns, even if its key is deleted and made again.
package kv

import (
	"errors"

	"github.com/troupe/troupe/processors"
)

var definition = processors.Define("kv", newStore)

// Definition defines the group "kv".
var Definition processors.Definition = definition

var (
	// Put sets a key's value.
	Put = processors.Command(definition, "put", (*store).put)
	// Delete removes a key. A missing key is not an error.
	Delete = processors.Command(definition, "delete", (*store).delete)
	// CAS sets a key's value if the key is at the version given.
	CAS = processors.Command(definition, "cas", (*store).compareAndSet)
	// Add adds to a key's value, a 64-bit integer. A missing key counts as 0.
	Add = processors.Command(definition, "add", (*store).add)
	// Txn runs several steps as one, if all its conditions hold.
	Txn = processors.Command(definition, "txn", (*store).txn)
	// Get reads one key.
	Get = processors.Query(definition, "get", (*store).get)
	// List reads a page of keys, in byte order.
	List = processors.Query(definition, "list", (*store).list)

	_ = processors.Snapshot(definition, "items", (*store).capture, (*store).load, processors.Canonical)
)

// The reasons for which a write is rejected. A rejected write changes nothing.
var (
	// ErrVersionMismatch rejects a CAS or a Txn whose key is at another version.
	ErrVersionMismatch = errors.New("version mismatch")
	// ErrNotInteger rejects an Add to a value that is not written as an integer.
	ErrNotInteger = errors.New("the value is not an integer")
	// ErrOverflow rejects an Add whose value or sum does not fit an int64.
	ErrOverflow = errors.New("the integer does not fit in 64 bits")
	// ErrResultTooLarge rejects a Txn that reads more than a result can hold.
	ErrResultTooLarge = errors.New("the values that were read are over 1 MiB")
)
