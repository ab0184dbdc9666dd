package nacosapi

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/troupe/troupe/processors"
)

// The codes of the v2 HTTP API.
const (
	codeDenied        = 10001
	codeInvalid       = 20002
	codeNotFound      = 20004
	codeConflict      = 20005
	codeNoInstance    = 21003
	codeServiceExists = 21007
	codeNoService     = 21008
	codeServer        = 30000
)

// failure is an error in Nacos' terms.
type failure struct {
	// status is that of HTTP, which gRPC repeats as its error code.
	status  int
	code    int
	message string
}

func (f *failure) Error() string { return f.message }

// transient failures did nothing, and may be over by the next try.
func (f *failure) transient() bool {
	return f.status == http.StatusServiceUnavailable || f.status == http.StatusTooManyRequests
}

// NotFound speaks of a group, and must not become 404: a client would take that
// for the word that its config is deleted.
var failures = map[processors.Code]failure{
	processors.Rejected:     {status: http.StatusConflict, code: codeConflict},
	processors.Invalid:      {status: http.StatusBadRequest, code: codeInvalid},
	processors.TooLarge:     {status: http.StatusRequestEntityTooLarge, code: codeInvalid},
	processors.Unauthorized: {status: http.StatusForbidden, code: codeDenied}, // Nacos has no 401.
	processors.Forbidden:    {status: http.StatusForbidden, code: codeDenied},
	processors.Overloaded:   {status: http.StatusTooManyRequests, code: codeServer},
	processors.Unknown:      {status: http.StatusGatewayTimeout, code: codeServer},
}

func failureOf(err error) *failure {
	if found, ok := errors.AsType[*failure](err); ok {
		return found
	}
	cause := processors.AsError(err, processors.Unknown)
	f, listed := failures[cause.Code]
	if !listed {
		f = failure{status: http.StatusServiceUnavailable, code: codeServer}
	}
	f.message = cause.Error()
	return &f
}

func missing(code int, message string) *failure { return &failure{http.StatusNotFound, code, message} }

func unsupported(what, instead string) *failure {
	return &failure{http.StatusNotImplemented, codeInvalid, fmt.Sprintf("%s is not supported: %s", what, instead)}
}
