package httpapi_test

import (
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

func TestTraceparentIsTheParentOfACall(t *testing.T) {
	t.Parallel()
	recorder := tracetest.NewSpanRecorder()
	cluster := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: []processors.Definition{kv.Definition}, Configure: func(c *troupe.Config) {
		c.Tracer = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
	}})
	s := serve(t, cluster.Node("n1"), listen(t))
	const header = "traceparent: 00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	s.do("POST", put, `{"key":"a","value":1}`, header).wantBody(t, `{"version":1}`)
	s.do("POST", "/v1/groups/kv/read/get", `{"key":"a"}`, header).wantBody(t, `{"found":true,"value":1,"version":1}`)
	s.do("POST", put, `{"key":"a","value":1}`, "traceparent: nonsense").wantBody(t, `{"version":2}`)

	spans := recorder.Ended()
	if len(spans) != 3 {
		t.Fatalf("there are %d spans", len(spans))
	}
	for i, want := range []string{"write kv.put b7ad6b7169203331", "read kv.get b7ad6b7169203331", "write kv.put 0000000000000000"} {
		if got := spans[i].Name() + " " + spans[i].Parent().SpanID().String(); got != want {
			t.Errorf("span %d and its parent are %s; want %s", i, got, want)
		}
	}
}
