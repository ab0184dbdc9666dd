// Package wire encodes the fields that Troupe's binary formats are made of:
// varints, flags and length-prefixed bytes.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrMalformed reports bytes that do not hold the fields that were expected.
var ErrMalformed = errors.New("malformed binary data")

// CheckVersion refuses a format version that this binary cannot read.
func CheckVersion(what string, found, known uint64) error {
	if found > known {
		return fmt.Errorf("%s has format version %d, and this binary knows only up to %d: run a newer Troupe", what, found, known)
	}
	if found == 0 {
		return fmt.Errorf("%s has no format version: %w", what, ErrMalformed)
	}
	return nil
}

// Writer appends fields to itself.
type Writer []byte

// Uint appends an unsigned varint.
func (w *Writer) Uint(v uint64) { *w = binary.AppendUvarint(*w, v) }

// Int appends a signed varint.
func (w *Writer) Int(v int64) { *w = binary.AppendVarint(*w, v) }

// Count appends the length of a list.
func (w *Writer) Count(n int) { w.Uint(uint64(n)) }

// Byte appends one byte.
func (w *Writer) Byte(v byte) { *w = append(*w, v) }

// Bool appends a flag.
func (w *Writer) Bool(v bool) {
	if v {
		w.Byte(1)
	} else {
		w.Byte(0)
	}
}

// Bytes appends length-prefixed bytes.
func (w *Writer) Bytes(v []byte) {
	w.Count(len(v))
	*w = append(*w, v...)
}

// Text appends a length-prefixed string.
func (w *Writer) Text(v string) {
	w.Count(len(v))
	*w = append(*w, v...)
}

// Reader consumes what a Writer wrote. After its first error it returns zero
// values, so a decoder reads all its fields and then checks End.
type Reader struct {
	rest []byte
	err  error
}

// Read returns a Reader of data.
func Read(data []byte) *Reader { return &Reader{rest: data} }

func (r *Reader) fail() { r.rest, r.err = nil, ErrMalformed }

// Uint reads an unsigned varint.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Int reads a signed varint.
func (r *Reader) Int() int64 {
	v, n := binary.Varint(r.rest)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Count reads the length of a list whose items take at least a byte each, so
// that a false length cannot cause a huge allocation.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.fail()
		return 0
	}
	return int(n)
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if len(r.rest) == 0 {
		r.fail()
		return 0
	}
	v := r.rest[0]
	r.rest = r.rest[1:]
	return v
}

// Bool reads a flag.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Bytes reads length-prefixed bytes. The result aliases the Reader's data.
func (r *Reader) Bytes() []byte { return r.Raw(r.Count()) }

// Raw reads n bytes that have no prefix. The result aliases the Reader's data.
func (r *Reader) Raw(n int) []byte {
	if n > len(r.rest) {
		r.fail()
		return nil
	}
	v := r.rest[:n:n]
	r.rest = r.rest[n:]
	return v
}

// Text reads a length-prefixed string.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Rest reads all that is left. The result aliases the Reader's data.
func (r *Reader) Rest() []byte {
	v := r.rest
	r.rest = nil
	return v
}

// Len is the number of bytes not yet read.
func (r *Reader) Len() int { return len(r.rest) }

// Err reports whether any read so far has failed.
func (r *Reader) Err() error { return r.err }

// End is Err, and also refuses bytes that are left over.
func (r *Reader) End() error {
	if len(r.rest) > 0 {
		r.fail()
	}
	return r.err
}
