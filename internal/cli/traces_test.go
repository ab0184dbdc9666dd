package cli

import (
	"bytes"
	"context"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/troupe/troupe/testenv"
)

// mockCollector notes each span as "SERVICE: NAME < PARENT".
type mockCollector struct {
	*httptest.Server
	mu    sync.Mutex
	spans []string
}

func startCollector(t *testing.T) *mockCollector {
	c, mux := &mockCollector{}, http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", func(_ http.ResponseWriter, r *http.Request) {
		var export collector.ExportTraceServiceRequest
		if body, err := io.ReadAll(r.Body); err != nil || proto.Unmarshal(body, &export) != nil {
			t.Errorf("the collector was sent %q, %v", body, err)
		}
		c.note(&export)
	})
	c.Server = httptest.NewServer(mux)
	t.Cleanup(c.Close)
	return c
}

func (c *mockCollector) note(export *collector.ExportTraceServiceRequest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range export.ResourceSpans {
		var service string
		for _, attribute := range resource.Resource.Attributes {
			if attribute.Key == "service.name" {
				service = attribute.Value.GetStringValue()
			}
		}
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				c.spans = append(c.spans, service+": "+span.Name+" < "+hex.EncodeToString(span.ParentSpanId))
			}
		}
	}
}

// serveTwoCalls runs a node for a write that brings no trace and a read that does. It returns the node's log.
func serveTwoCalls(t *testing.T, flags ...string) string {
	address, log := reserveAddress(t), new(bytes.Buffer)
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	defer serving.Wait()
	defer stop()
	serving.Go(func() {
		args := append([]string{"serve", "--http", address, "--nats-listen=127.0.0.1:0", "--data", filepath.Join(t.TempDir(), "data")}, flags...)
		if status := (Program{Name: "troupe", Stdout: io.Discard, Stderr: log}).Run(ctx, args); status != 0 {
			t.Errorf("serve ended with status %d: %s", status, log)
		}
	})
	post := func(path, body, traceparent string) error {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+"/v1/groups/kv/"+path, strings.NewReader(body))
		request.Header.Set("traceparent", traceparent)
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		if err != nil {
			return err
		}
		if response.StatusCode != http.StatusOK {
			t.Errorf("%s gave %s", path, response.Status)
		}
		return response.Body.Close()
	}
	testenv.Eventually(t, func() error { return post("write/put", `{"key":"a","value":1}`, "") })
	if err := post("read/get", `{"key":"a"}`, "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"); err != nil {
		t.Fatal(err)
	}
	stop()
	serving.Wait()
	return log.String()
}

func TestOTLPSamplesAndIsFlushedOnStop(t *testing.T) {
	t.Parallel()
	const write, read = "troupe: write kv.put < ", "troupe: read kv.get < b7ad6b7169203331"
	for ratio, want := range map[string][]string{"1": {write, read}, "0": {read}} {
		c := startCollector(t)
		serveTwoCalls(t, "--otlp", c.URL, "--otlp-ratio", ratio)
		if c.Close(); !slices.Equal(c.spans, want) {
			t.Errorf("at a ratio of %s the spans are %q; want %q", ratio, c.spans, want)
		}
	}
}

func TestOTLPThatRefusesSpansFailsNoCall(t *testing.T) {
	t.Parallel()
	log := serveTwoCalls(t, "--otlp", startCollector(t).URL+"/elsewhere")
	if !strings.Contains(log, "spans are being lost") || !strings.Contains(log, "404") {
		t.Errorf("the node logged:\n%s", log)
	}
}

func TestOTLPFlagsAreChecked(t *testing.T) {
	t.Parallel()
	for flag, cause := range map[string]string{
		"--otlp=127.0.0.1:4318":             "--otlp: it must be an http or https URL",
		"--otlp=http://me:secret@127.0.0.1": "OTEL_EXPORTER_OTLP_HEADERS",
		"--otlp-ratio=1.5":                  `--otlp-ratio: "1.5" is not a number from 0 to 1`,
		"--otlp-ratio=NaN":                  "from 0 to 1",
	} {
		got := serve(t, t.TempDir(), flag)
		if got.wantFailure(t, exitUsage, "invalid: ", cause); strings.Contains(got.stderr, "secret") {
			t.Errorf("the password was printed: %s", got.stderr)
		}
	}
}
