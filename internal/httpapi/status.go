package httpapi

import (
	"context"
	"net/http"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/security"
)

var statusOK = []byte(`{"status":"ok"}` + "\n")

func health(w http.ResponseWriter, _ *http.Request, _ params) error {
	reply(w, http.StatusOK, statusOK)
	return nil
}

func (a api) ready(w http.ResponseWriter, r *http.Request, _ params) error {
	if err := a.node.Ready(); err != nil {
		if a.authorize(r, security.Read) != nil { // The reason may quote a command.
			return processors.Unavailable.Errorf("this node is not ready; ask with a token for the reason")
		}
		return err
	}
	reply(w, http.StatusOK, statusOK)
	return nil
}

func (a api) groups(w http.ResponseWriter, _ *http.Request, _ params) error {
	reply(w, http.StatusOK, jsonLine(a.node.Groups()))
	return nil
}

// streaming returns the context of an answer that goes on until its client or
// the server stops, or its token is no longer good.
func (a api) streaming(w http.ResponseWriter, r *http.Request) (_ context.Context, stop func()) {
	ctx, cancel := a.node.Credentials().WhileAuthorized(r.Context(), Token(r), security.Read)
	forgetStopping := context.AfterFunc(a.stopping, cancel)
	forget := context.AfterFunc(ctx, func() { finishWithin(w, lastWords) }) // A client that has stopped reading blocks a write.
	return ctx, func() {
		forgetStopping()
		forget()
		finishWithin(w, lastWords)
		cancel()
	}
}

func (a api) events(w http.ResponseWriter, r *http.Request, _ params) error {
	ctx, stop := a.streaming(w, r)
	defer stop()
	events := a.node.Subscribe(ctx)
	setContentType(w, "application/x-ndjson")
	for stream := http.NewResponseController(w); stream.Flush() == nil; {
		event, open := <-events
		if !open {
			break
		}
		finishWithin(w, replyTimeout)
		_, _ = w.Write(jsonLine(event)) // Flush reports a failure.
	}
	return nil
}
