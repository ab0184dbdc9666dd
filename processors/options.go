package processors

import "time"

// Option adjusts a definition.
type Option func(*Spec)

// Version sets [Spec.Version].
func Version(n uint32) Option { return func(s *Spec) { s.Version = n } }

// Shards sets [Spec.Shards]. Above 1, every call needs a shard key.
func Shards(n int) Option { return func(s *Spec) { s.Shards = n } }

// KeyWindow sets [Spec.KeyWindow].
func KeyWindow(d time.Duration) Option { return func(s *Spec) { s.KeyWindow = d } }

// MaxKeys sets [Spec.MaxKeys].
func MaxKeys(n int) Option { return func(s *Spec) { s.MaxKeys = n } }

// CommandOption adjusts a command.
type CommandOption func(*Operation)

// Since marks a command as new in a version of its definition. It is refused
// until all the group's members have that version.
func Since(version uint32) CommandOption { return func(op *Operation) { op.Since = version } }
