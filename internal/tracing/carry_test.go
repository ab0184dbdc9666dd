package tracing

import (
	"slices"
	"testing"

	"github.com/troupe/troupe/internal/wire"
)

const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

func TestFromHeaders(t *testing.T) {
	span := FromHeaders(map[string][]string{"TraceParent": {traceparent}, "tracestate": {"a=1", "b=2"}})
	if span.SpanID().String() != "b7ad6b7169203331" || !span.IsSampled() || !span.IsRemote() || span.TraceState().String() != "a=1,b=2" {
		t.Errorf("got %+v", span)
	}
	for _, headers := range []map[string][]string{
		nil, {"traceparent": {"nonsense"}}, {"traceparent": {traceparent, traceparent}}, {"traceparent": {traceparent}, "Traceparent": {traceparent}},
	} {
		if span := FromHeaders(headers); span.IsValid() {
			t.Errorf("%v gave %+v", headers, span)
		}
	}
}

func TestARequestWithNoTraceAllocatesNothing(t *testing.T) {
	headers := map[string][]string{"Accept": {"*/*"}}
	if allocations := testing.AllocsPerRun(100, func() { FromHeaders(headers) }); allocations != 0 {
		t.Errorf("it made %v allocations", allocations)
	}
}

func FuzzParents(f *testing.F) {
	const calls = 3
	var seed wire.Writer
	span := parse(traceparent, "a=1")
	WriteParents(&seed, []Parent{{2, span}, {calls, span}})
	if got := ReadParents(wire.Read(seed), calls); len(got) != 1 || got[0].Position != 2 || !got[0].Span.Equal(span) {
		f.Fatalf("got %+v", got)
	}
	f.Add([]byte(seed))
	f.Add([]byte(seed[:20]))
	f.Fuzz(func(t *testing.T, data []byte) {
		parents := ReadParents(wire.Read(data), calls)
		var w wire.Writer
		WriteParents(&w, parents)
		again := ReadParents(wire.Read(w), calls)
		if !slices.EqualFunc(parents, again, func(a, b Parent) bool { return a.Position == b.Position && a.Span.Equal(b.Span) }) {
			t.Errorf("%+v came back as %+v", parents, again)
		}
	})
}
