package httpapi

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/troupe/troupe/processors"
)

var statuses = map[processors.Code]int{
	processors.Rejected:     http.StatusConflict,
	processors.Invalid:      http.StatusBadRequest,
	processors.NotFound:     http.StatusNotFound,
	processors.TooLarge:     http.StatusRequestEntityTooLarge,
	processors.Unauthorized: http.StatusUnauthorized,
	processors.Forbidden:    http.StatusForbidden,
	processors.Overloaded:   http.StatusTooManyRequests,
	processors.Unavailable:  http.StatusServiceUnavailable,
	processors.Unknown:      http.StatusGatewayTimeout,
}

func fail(w http.ResponseWriter, err error) {
	failure := processors.AsError(err, processors.Unknown)
	if failure.Code == processors.Unauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	reply(w, cmp.Or(statuses[failure.Code], http.StatusInternalServerError), jsonLine(failure))
}

func reply(w http.ResponseWriter, status int, body []byte) {
	setContentType(w, "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	finishWithin(w, replyTimeout)
	w.WriteHeader(status)
	_, _ = w.Write(body) // If the client has gone, there is no one to tell.
}

func setContentType(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff") // No browser may take users' text for a page.
}

// finishWithin stands in for http.Server.WriteTimeout, whose clock would also
// run while a call waits.
func finishWithin(w http.ResponseWriter, limit time.Duration) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(limit)) // It fails only once the connection has.
}

func jsonLine[T any](value T) []byte {
	data, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // Plain data cannot fail.
	return append(data, '\n')
}
