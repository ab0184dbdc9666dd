package nacosapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/security"
)

// The error codes of gRPC that are not HTTP statuses.
const (
	errorNoConfig     = 300
	errorUnregistered = 301 // The client connects again.
	errorNoHandler    = 302
)

const errorResponse = "ErrorResponse"

// method answers one type of gRPC request.
type method func(c *connection, ctx context.Context, p payload) payload

var methods = map[string]method{
	// Clients send no token with these two.
	"ServerCheckRequest": call("ServerCheckResponse", anyone, (*connection).checkServer),
	"HealthCheckRequest": call("HealthCheckResponse", anyone, (*connection).checkHealth),

	"ConfigQueryRequest":       call("ConfigQueryResponse", security.Read, connected((*connection).queryConfig)),
	"ConfigPublishRequest":     call("ConfigPublishResponse", security.Write, connected((*connection).publishConfig)),
	"ConfigRemoveRequest":      call("ConfigRemoveResponse", security.Write, connected((*connection).removeConfig)),
	"ConfigBatchListenRequest": call("ConfigChangeBatchListenResponse", security.Read, connected((*connection).listenToConfigs)),

	"InstanceRequest":           call("InstanceResponse", security.Write, connected((*connection).changeInstance)),
	"PersistentInstanceRequest": call("InstanceResponse", security.Write, connected((*connection).changePersistentInstance)),
	"BatchInstanceRequest":      call("BatchInstanceResponse", security.Write, connected((*connection).registerBatch)),
	"ServiceQueryRequest":       call("QueryServiceResponse", security.Read, connected((*connection).queryService)),
	"ServiceListRequest":        call("ServiceListResponse", security.Read, connected((*connection).listServices)),
	"SubscribeServiceRequest":   call("SubscribeServiceResponse", security.Read, connected((*connection).subscribe)),
}

// examined are the responses in which the Go client looks for an error, and
// reports its message. It would take a failure in some others for an empty success.
var examined = []string{"ConfigPublishResponse", "ConfigRemoveResponse", "ConfigChangeBatchListenResponse"}

// nothing is a request or a response with no fields of its own.
type nothing struct{}

// request goes in either direction.
type request[T any] struct {
	ID     string `json:"requestId"`
	Fields T      `json:",embed"`
}

type response[T any] struct {
	ResultCode int    `json:"resultCode"`
	ErrorCode  int    `json:"errorCode"`
	Success    bool   `json:"success"`
	Message    string `json:"message,omitzero"`
	RequestID  string `json:"requestId,omitzero"`
	Fields     T      `json:",embed"`
}

func (c *connection) answer(ctx context.Context, p payload) payload {
	serve, known := methods[p.kind]
	if !known {
		return failed(errorResponse, "", errorNoHandler, fmt.Sprintf("requests of type %.80q are not supported", p.kind))
	}
	return serve(c, ctx, p)
}

type action[In, Out any] = func(*connection, context.Context, In) (Out, error)

func call[In, Out any](kind string, need security.Role, perform action[In, Out]) method {
	return func(c *connection, ctx context.Context, p payload) payload {
		if err := c.socket.authorize(p.token, need); err != nil {
			return refusal(kind, "", err)
		}
		var r request[In]
		if err := json.Unmarshal(p.body, &r); err != nil {
			return refusal(kind, r.ID, processors.Invalid.Errorf("the request is malformed: %v", err))
		}
		out, err := perform(c, ctx, r.Fields)
		if err != nil {
			return refusal(kind, r.ID, err)
		}
		return payload{kind: kind, body: marshal(response[Out]{ResultCode: http.StatusOK, Success: true, RequestID: r.ID, Fields: out})}
	}
}

// connected keeps an action to connections that have a stream.
func connected[In, Out any](perform action[In, Out]) action[In, Out] {
	return func(c *connection, ctx context.Context, in In) (out Out, err error) {
		if err := c.awaitStream(ctx); err != nil {
			return out, err
		}
		return perform(c, ctx, in)
	}
}

// refusal chooses a failure's type. Clients send a request again after an
// ErrorResponse, so a config's write gets one only if it surely did nothing.
func refusal(kind, requestID string, err error) payload {
	f := failureOf(err)
	code := f.status
	switch {
	case errors.Is(err, errNoConfig):
		code = errorNoConfig
	case errors.Is(err, errEnded):
		kind, code = errorResponse, errorUnregistered
	case kind == "ConfigQueryResponse" && (code == http.StatusNotImplemented || code == http.StatusForbidden): // Or the client would use its old copy.
	case f.transient() || !slices.Contains(examined, kind):
		kind = errorResponse
	}
	return failed(kind, requestID, code, f.message)
}

func failed(kind, requestID string, code int, message string) payload {
	return payload{kind: kind, body: marshal(response[nothing]{ResultCode: http.StatusInternalServerError, ErrorCode: code, Message: message, RequestID: requestID})}
}
