package wire_test

import (
	"testing"

	"github.com/troupe/troupe/internal/fuzztest"
	"github.com/troupe/troupe/internal/wire"
)

// copiers each read one kind of field, and write it again.
var copiers = []func(*wire.Reader, *wire.Writer){
	func(r *wire.Reader, w *wire.Writer) { w.Uint(r.Uint()) },
	func(r *wire.Reader, w *wire.Writer) { w.Int(r.Int()) },
	func(r *wire.Reader, w *wire.Writer) { w.Byte(r.Byte()) },
	func(r *wire.Reader, w *wire.Writer) { w.Bool(r.Bool()) },
	func(r *wire.Reader, w *wire.Writer) { w.Bytes(r.Bytes()) },
	func(r *wire.Reader, w *wire.Writer) { w.Text(r.Text()) },
	func(r *wire.Reader, w *wire.Writer) { *w = append(*w, r.Raw(3)...) },
	func(r *wire.Reader, w *wire.Writer) { *w = append(*w, r.Rest()...) },
}

func FuzzFields(f *testing.F) {
	f.Add([]byte{0, 1, 2, 3, 4, 5, 6, 7}, []byte("\xac\x02\x03b\x01\x02ab\x01crawrest"))
	f.Add([]byte{4}, []byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, kinds, data []byte) {
		fuzztest.RoundTrip(t, data, func(data []byte) (w wire.Writer, _ error) {
			r := wire.Read(data)
			for _, kind := range kinds {
				failed := r.Err() != nil
				if copiers[int(kind)%len(copiers)](r, &w); failed && (r.Err() == nil || r.Len() > 0) {
					t.Fatal("the reader went on after an error")
				}
			}
			if r.End() == nil && len(w) > len(data) {
				t.Fatalf("%x is longer than %x, which it was read from", w, data)
			}
			return w, r.End()
		}, func(w wire.Writer) []byte { return w })
	})
}
