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
