package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// flushTimeout is how long a stopping node tries to send its last spans.
const flushTimeout = 5 * time.Second

type traceFlags struct {
	OTLP      collectorURL `placeholder:"URL" help:"Send traces to this OTLP/HTTP collector, such as http://127.0.0.1:4318. Default: off"`
	OTLPRatio ratio        `placeholder:"RATIO" default:"0.01" help:"The share of calls to trace, among those that bring no trace. Default: ${default}"`
}

// provider is nil without --otlp. Call flush once the node is closed.
func (f traceFlags) provider(ctx context.Context, logger *slog.Logger) (_ trace.TracerProvider, flush func(), _ error) {
	if f.OTLP == "" {
		return nil, func() {}, nil
	}
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "troupe")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(string(f.OTLP)))
	if err != nil {
		return nil, nil, fmt.Errorf("--otlp: %w", err)
	}
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithBatcher(&loggedExporter{SpanExporter: exporter, logger: logger}), sdktrace.WithResource(service),
		sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(float64(f.OTLPRatio)))),
	)
	return provider, func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			logger.Warn("the last spans were not sent", "error", err)
		}
	}, nil
}

// loggedExporter reports each outage once, in the node's log. The SDK would
// print every failure through a global handler, whatever --log-format says.
type loggedExporter struct {
	sdktrace.SpanExporter
	logger  *slog.Logger
	failing atomic.Bool
}

func (e *loggedExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	if failed := e.failing.Swap(err != nil); err != nil && !failed {
		e.logger.Warn("spans are being lost", "error", err)
	}
	return nil
}

// collectorURL is where spans are posted, or empty.
type collectorURL string

// UnmarshalText does not quote a bad URL, which may hold a password.
func (c *collectorURL) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*c = ""
		return nil
	}
	u, err := url.Parse(string(text))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return errors.New("it must be an http or https URL, such as http://127.0.0.1:4318")
	case u.User != nil || u.RawQuery != "":
		return errors.New("it takes no user, password or query; put credentials in OTEL_EXPORTER_OTLP_HEADERS")
	}
	u.Path = cmp.Or(strings.TrimSuffix(u.Path, "/"), "/v1/traces")
	*c = collectorURL(u.String())
	return nil
}

type ratio float64

func (r *ratio) UnmarshalText(text []byte) error {
	if value, err := strconv.ParseFloat(string(text), 64); err == nil && value >= 0 && value <= 1 {
		*r = ratio(value)
		return nil
	}
	return fmt.Errorf("%q is not a number from 0 to 1", text)
}
