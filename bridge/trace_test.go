package bridge_test

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

func TestTraceparentIsTheParentOfARequest(t *testing.T) {
	t.Parallel()
	recorder := tracetest.NewSpanRecorder()
	cluster := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: []processors.Definition{kv.Definition}, Configure: func(c *troupe.Config) {
		c.Tracer = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
	}})
	_, c := serve(t, cluster.Node("n1"), server.Options{})
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	c.result(bridge.WriteSubject("default", "kv", "put"), `{"key":"a","value":1}`, "traceparent", parent)
	c.result(bridge.ReadSubject("default", "kv", "get"), `{"key":"a"}`, "Traceparent", parent)

	spans := recorder.Ended()
	equal(t, "spans", len(spans), 2)
	for _, span := range spans {
		equal(t, "the parent of "+span.Name(), span.Parent().SpanID().String(), "b7ad6b7169203331")
	}
}
