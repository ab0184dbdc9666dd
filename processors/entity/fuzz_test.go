package entity

import (
	"testing"
	"time"

	"github.com/troupe/troupe/internal/fuzztest"
	"github.com/troupe/troupe/processors"
)

func FuzzRecords(f *testing.F) {
	box := mailbox{Address{"account", "a"}, "account-1"}
	f.Add([]byte(delivery{"g", stamp{1, 2}, stamp{1, 1}, message{from: box, to: box, op: "op", rejection: processors.Reject(ErrErased)}}.encode()))
	f.Add([]byte(encodeTimers([]timer{{"t", 5, "op", "c", []byte("{}")}})))
	f.Add([]byte(remembered{result: []byte("1")}.encode()))
	f.Add(event{time: time.Unix(1, 0), name: "e", data: []byte("{}")}.encode())
	f.Add(processors.Envelope{Entity: "a", Expected: new(uint64(3)), Payload: []byte("{}")}.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzztest.RoundTrip(t, data, decodeDelivery, func(d delivery) []byte { return d.encode() })
		fuzztest.RoundTrip(t, data, decodeTimers, func(timers []timer) []byte { return encodeTimers(timers) })
		fuzztest.RoundTrip(t, data, decodeRemembered, func(k remembered) []byte { return k.encode() })
		fuzztest.RoundTrip(t, data, func(data []byte) (event, error) { return decodeEvent(1, data) }, event.encode)
		fuzztest.RoundTrip(t, data, processors.DecodeEnvelope, processors.Envelope.Encode)
	})
}
