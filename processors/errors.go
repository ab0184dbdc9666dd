package processors

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/troupe/troupe/internal/wire"
)

// Code says why a call failed, and so whether it took effect. A Code is also a
// target for errors.Is.
type Code string

// Only Rejected and Unknown can follow a call that reached the processor.
const (
	// Rejected means that the processor said no. The decision is final.
	Rejected Code = "rejected"
	// Invalid means a malformed name, payload or option.
	Invalid Code = "invalid"
	// NotFound means that there is no such group or operation.
	NotFound Code = "not_found"
	// TooLarge means that something is past a stated limit.
	TooLarge Code = "too_large"
	// Unauthorized means that credentials are missing.
	Unauthorized Code = "unauthorized"
	// Forbidden means that the caller may not do this.
	Forbidden Code = "forbidden"
	// Overloaded means that a queue or table is full.
	Overloaded Code = "overloaded"
	// Unavailable means no leader, no quorum, or a halted group.
	Unavailable Code = "unavailable"
	// Unknown means that the command may or may not be applied, now or later.
	// Retry it with the same idempotency key.
	Unknown Code = "unknown"
)

func (c Code) Error() string { return string(c) }

// Errorf returns an Error with this code.
func (c Code) Errorf(format string, args ...any) *Error {
	return &Error{Code: c, Message: clip(fmt.Sprintf(format, args...))}
}

// Error is how every call fails, on every way in.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Reasons are the texts of the errors that a rejection wrapped.
	Reasons []string `json:"reasons,omitempty"`
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Is matches e's Code. For a rejection it also matches the processor's error
// and those that it wrapped, by text, since identity does not cross a network.
func (e *Error) Is(target error) bool {
	if code, ok := target.(Code); ok {
		return e.Code == code
	}
	text := clip(target.Error())
	return e.Code == Rejected && (text == e.Message || text == e.Error() || slices.Contains(e.Reasons, text))
}

// Write appends the binary form of e, which may be nil.
func (e *Error) Write(w *wire.Writer) {
	if w.Bool(e != nil); e == nil {
		return
	}
	w.Text(string(e.Code))
	w.Text(e.Message)
	w.Count(len(e.Reasons))
	for _, reason := range e.Reasons {
		w.Text(reason)
	}
}

// ReadError reverses [Error.Write].
func ReadError(r *wire.Reader) *Error {
	if !r.Bool() {
		return nil
	}
	err := &Error{Code: Code(r.Text()), Message: r.Text()}
	for range r.Count() {
		err.Reasons = append(err.Reasons, r.Text())
	}
	return err
}

// AsError returns the Error in err's chain, or else err's text under fallback.
func AsError(err error, fallback Code) *Error {
	if found, ok := errors.AsType[*Error](err); ok {
		return found
	}
	return fallback.Errorf("%v", err)
}

// Bounds on an Error, which is stored with idempotency keys and in snapshots.
const (
	maxMessage = 2048
	maxReasons = 8
)

// Reject turns a processor's error into a rejection.
func Reject(err error) *Error {
	if rejection, ok := err.(*Error); ok && rejection.Code == Rejected { //nolint:errorlint // Wrapping adds text that must be kept.
		return rejection
	}
	rejection := Rejected.Errorf("%v", err)
	for wrapped := unwrap(err); len(wrapped) > 0 && len(rejection.Reasons) < maxReasons; {
		rejection.Reasons = append(rejection.Reasons, clip(wrapped[0].Error()))
		wrapped = slices.Concat(wrapped[1:], unwrap(wrapped[0]))
	}
	return rejection
}

func unwrap(err error) []error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return joined.Unwrap()
	}
	if inner := errors.Unwrap(err); inner != nil {
		return []error{inner}
	}
	return nil
}

func clip(text string) string {
	if len(text) > maxMessage {
		text = text[:maxMessage] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// ErrHalt is in the chain of every error from Halt.
var ErrHalt = errors.New("cannot apply")

// Halt marks an error as this replica's own trouble, such as a failing disk,
// and not a decision that every replica would reach. The replica halts, and
// tries the command again after its restart.
func Halt(err error) error { return fmt.Errorf("%w: %w", ErrHalt, err) }
