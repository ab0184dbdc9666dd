package nacosapi

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	replyTimeout = 30 * time.Second

	plainText = "text/plain; charset=utf-8"
	jsonText  = "application/json"
)

// reply is an HTTP answer.
type reply struct {
	status      int
	contentType string
	header      map[string]string
	body        []byte
}

// shaped is a result that does not take the usual form of its version of the API.
type shaped interface{ reply(v2 bool) reply }

// envelope is how v2 wraps a result or an error.
type envelope[T any] struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    T      `json:"data"`
}

// restResult is an older envelope, which is the same in both versions.
type restResult[T any] envelope[T]

func restOK[T any](data T) restResult[T] { return restResult[T]{http.StatusOK, "success", data} }

func (r restResult[T]) reply(bool) reply { return jsonReply(r) }

// endpoint joins the reading of a request to the doing of it. Nothing is done
// unless every parameter has been understood.
func endpoint[In, Out any](read func(*form) In, perform func(context.Context, In) (Out, error)) handler {
	return func(ctx context.Context, f *form) reply {
		in := read(f)
		if err := f.end(); err != nil {
			return failureOf(err).reply(f.v2)
		}
		out, err := perform(ctx, in)
		if err != nil {
			return failureOf(err).reply(f.v2)
		}
		return resultReply(out, f.v2)
	}
}

type handler func(context.Context, *form) reply

func resultReply[T any](result T, v2 bool) reply {
	if own, ok := any(result).(shaped); ok {
		return own.reply(v2)
	}
	if v2 {
		return jsonReply(envelope[T]{Message: "success", Data: result})
	}
	if text, ok := any(result).(string); ok {
		return textReply(text)
	}
	return jsonReply(result)
}

func (f *failure) reply(v2 bool) reply {
	r := textReply(f.message)
	if v2 {
		r = jsonReply(envelope[string]{f.code, http.StatusText(f.status), f.message})
	}
	r.status = f.status
	return r
}

func textReply(text string) reply {
	return reply{status: http.StatusOK, contentType: plainText, body: []byte(text)}
}

func jsonReply[T any](value T) reply {
	return reply{status: http.StatusOK, contentType: jsonText, body: marshal(value)}
}

func marshal[T any](value T) []byte {
	data, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // Plain data cannot fail.
	return data
}

func (r reply) send(w http.ResponseWriter) {
	for name, value := range r.header {
		w.Header()[name] = []string{value} // Some clients mind the case.
	}
	w.Header().Set("Content-Type", r.contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(r.body)))
	w.Header().Set("X-Content-Type-Options", "nosniff") // No browser may take a config for a page, or a script.
	w.Header().Set("Cache-Control", "no-store")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(replyTimeout)) // It fails only once the connection has.
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // If the client has gone, there is no one to tell.
}
