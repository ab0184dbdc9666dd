package transport

import (
	"bytes"
	"testing"

	"github.com/troupe/troupe/internal/fuzztest"
	"github.com/troupe/troupe/internal/wire"
)

// sealed gives any payload a sound header, so that the fuzzer gets past the checksum.
func sealed(payload []byte) []byte {
	return sealFrame(append(make([]byte, headerSize), payload...), 0, 0)
}

func FuzzFrame(f *testing.F) {
	sound := appendFrame(nil, 0, frame{typ: frameRequest, id: 7, kind: Read, group: "g", body: []byte("body")})
	f.Add(sound)
	f.Add(sound[headerSize:])
	f.Fuzz(func(t *testing.T, data []byte) {
		read := func(data []byte) (frame, error) { return readFrame(bytes.NewReader(data), 0, 1<<20) }
		write := func(f frame) []byte { return appendFrame(nil, 0, f) }
		fuzztest.RoundTrip(t, data, read, write)
		fuzztest.RoundTrip(t, sealed(data), read, write)
	})
}

func FuzzHello(f *testing.F) {
	var w wire.Writer
	for _, text := range []string{"c", "id", "a", "b", "incarnation", "a:1", "", "greeting"} {
		w.Text(text)
	}
	f.Add([]byte(w))
	f.Fuzz(func(t *testing.T, body []byte) {
		read := func(data []byte) (hello, error) { return readHello(bytes.NewReader(data)) }
		fuzztest.RoundTrip(t, appendFrame([]byte(magic), 0, frame{typ: frameHello, body: body}), read, func(h hello) []byte {
			var written bytes.Buffer
			_ = writeHello(&written, h) // A buffer takes everything.
			return written.Bytes()
		})
	})
}
