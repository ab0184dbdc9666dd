package httpapi_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
)

func TestClientKeepsTheReasonForARejection(t *testing.T) {
	t.Parallel()
	client := clientOf(t, "http://"+readySite(t).address+"/")
	_, err := client.Write(t.Context(), &actors.Write{Group: "kv", Op: "cas", Data: []byte(`{"key":"a","version":7,"value":1}`)})
	if !errors.Is(err, kv.ErrVersionMismatch) {
		t.Errorf("got %v", err)
	}
}

func TestClientWithNoAnswer(t *testing.T) {
	t.Parallel()
	for name, handle := range map[string]http.HandlerFunc{
		"hang-up": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"silence": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"half a result": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			_, _ = io.WriteString(w, `{"val`)
		},
		"a proxy's error": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"code":"unavailable"}`, http.StatusBadGateway)
		},
		"a redirect": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				_, _ = io.Copy(io.Discard, r.Body)
				handle(w, r)
			}))
			defer server.Close()
			client := clientOf(t, server.URL)

			_, err := client.Write(t.Context(), &actors.Write{Group: "kv", Op: "add", Key: "k", Timeout: 200 * time.Millisecond})
			wantError(t, err, processors.Unknown, "may or may not be applied")
			_, err = client.Read(t.Context(), &actors.Read{Group: "kv", Op: "get", Timeout: time.Millisecond})
			wantError(t, err, processors.Unavailable, "no answer")
			if n := requests.Load(); n > 2 {
				t.Errorf("two calls made %d requests", n)
			}
		})
	}
}

func TestClientSaysThatAPortIsNotForHTTP(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		socket, _, _ := http.NewResponseController(w).Hijack()
		defer socket.Close()
		_, _ = io.WriteString(socket, "INFO {\"server_id\":\"N\"}\r\n")
	}))
	defer server.Close()
	_, err := clientOf(t, server.URL).Read(t.Context(), &actors.Read{Group: "kv", Op: "get"})
	wantError(t, err, processors.Unavailable, "does not speak HTTP")
}

func TestClientRefusesWhatHTTPWouldGarble(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was sent", r.URL) }))
	defer server.Close()
	for _, c := range []struct {
		write actors.Write
		code  processors.Code
		cause string
	}{
		{actors.Write{Group: "..", Op: "put"}, processors.Invalid, "group name"},
		{actors.Write{Group: "kv", Op: "put?timeout=1s"}, processors.Invalid, "operation name"},
		{actors.Write{Group: "kv", Op: "put", Key: "a\r\nb: c"}, processors.Invalid, "control character"},
		{actors.Write{Group: "kv", Op: "put", Key: "a "}, processors.Invalid, "space"},
		{actors.Write{Group: "kv", Op: "put", Data: make([]byte, processors.MaxPayload+1)}, processors.TooLarge, "limit"},
	} {
		_, err := clientOf(t, server.URL).Write(t.Context(), &c.write)
		wantError(t, err, c.code, c.cause)
	}
}

func TestClientRefusesABadURL(t *testing.T) {
	t.Parallel()
	for _, server := range []string{"", "nats://localhost:1", "http://", "localhost:port", "http://me:secret@localhost:1"} {
		_, err := httpapi.NewClient(server, httpapi.Access{})
		wantError(t, err, processors.Invalid, "http://HOST:PORT")
		if strings.Contains(err.Error(), "secret") {
			t.Errorf("%v shows a password", err)
		}
	}
}
