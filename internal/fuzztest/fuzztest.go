// Package fuzztest has the properties that the fuzz targets of all decoders share.
package fuzztest

import (
	"reflect"
	"runtime"
	"testing"
)

// A byte of input may stand for a whole struct, and a target may use a few large buffers.
const (
	perByte   = 1 << 10
	allowance = 4 << 20
)

// Bounded returns a function that fails t if more has been allocated by then
// than an input of this size justifies.
func Bounded(t *testing.T, size int) func() {
	before := allocated()
	return func() {
		t.Helper()
		if used := allocated() - before; used > allowance+perByte*uint64(size) {
			t.Errorf("%d bytes of input caused %d to be allocated", size, used)
		}
	}
}

func allocated() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.TotalAlloc
}

// RoundTrip requires that decoding is Bounded, and that a value which it accepts
// is the same once encoded and decoded again.
func RoundTrip[D ~string | ~[]byte, T any](t *testing.T, data D, decode func(D) (T, error), encode func(T) D) {
	t.Helper()
	defer Bounded(t, len(data))()
	if value, err := decode(data); err == nil {
		if again, err := decode(encode(value)); err != nil || !reflect.DeepEqual(value, again) {
			t.Fatalf("%+v came back as %+v, %v", value, again, err)
		}
	}
}
