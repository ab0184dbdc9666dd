package processors

import "time"

// Option adjusts a definition.
type Option func(*Spec)

// Version is the definition's version, from 1. Raise it when commands are added or
// change meaning. A build with a lower one cannot run a group that has reached it.
func Version(n uint32) Option { return func(s *Spec) { s.Version = n } }

// Shards is the number of independent groups, fixed when they are first created: 1 by
// default, and 8 for entities. Above 1, a call to a processor needs a shard key.
func Shards(n int) Option { return func(s *Spec) { s.Shards = n } }

// KeyWindow is the least time for which an idempotency key is remembered: 10 minutes
// by default, and 24 hours for entities.
func KeyWindow(d time.Duration) Option { return func(s *Spec) { s.KeyWindow = d } }

// MaxKeys is the most idempotency keys that a group remembers at once: 1,048,576 by default.
func MaxKeys(n int) Option { return func(s *Spec) { s.MaxKeys = n } }

// WatchHistory sets [Spec.WatchHistory].
func WatchHistory(bytes int) Option { return func(s *Spec) { s.WatchHistory = bytes } }

// CommandOption adjusts a command.
type CommandOption func(*Operation)

// Since marks a command as new in a version of its definition. It is refused
// until all the group's members have that version.
func Since(version uint32) CommandOption { return func(op *Operation) { op.Since = version } }

// CheckSince refuses a command that is newer than its group's active version.
func CheckSince(op string, since, active uint32) *Error {
	if since > active {
		return Unavailable.Errorf("%s needs version %d, and the group stays at version %d until all its members have it", op, since, active)
	}
	return nil
}
