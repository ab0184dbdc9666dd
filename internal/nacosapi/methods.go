package nacosapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe/processors"
)

// The error codes of gRPC that are not HTTP statuses.
const (
	errorNoConfig     = 300
	errorUnregistered = 301 // The client connects again.
	errorNoHandler    = 302
)

const errorResponse = "ErrorResponse"

// method answers one type of gRPC request.
type method func(c *connection, ctx context.Context, body []byte) payload

var methods = map[string]method{
	"ServerCheckRequest": call("ServerCheckResponse", (*connection).checkServer),
	"HealthCheckRequest": call("HealthCheckResponse", (*connection).checkHealth),

	"ConfigQueryRequest":       call("ConfigQueryResponse", connected((*connection).queryConfig)),
	"ConfigPublishRequest":     call("ConfigPublishResponse", connected((*connection).publishConfig)),
	"ConfigRemoveRequest":      call("ConfigRemoveResponse", connected((*connection).removeConfig)),
	"ConfigBatchListenRequest": call("ConfigChangeBatchListenResponse", connected((*connection).listenToConfigs)),

	"InstanceRequest":           call("InstanceResponse", connected((*connection).changeInstance)),
	"PersistentInstanceRequest": call("InstanceResponse", connected((*connection).changePersistentInstance)),
	"BatchInstanceRequest":      call("BatchInstanceResponse", connected((*connection).registerBatch)),
	"ServiceQueryRequest":       call("QueryServiceResponse", connected((*connection).queryService)),
	"ServiceListRequest":        call("ServiceListResponse", connected((*connection).listServices)),
	"SubscribeServiceRequest":   call("SubscribeServiceResponse", connected((*connection).subscribe)),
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
	return serve(c, ctx, p.body)
}

type action[In, Out any] = func(*connection, context.Context, In) (Out, error)

func call[In, Out any](kind string, perform action[In, Out]) method {
	return func(c *connection, ctx context.Context, body []byte) payload {
		var r request[In]
		if err := json.Unmarshal(body, &r); err != nil {
			return refusal(kind, r.ID, processors.Invalid.Errorf("the request is malformed: %v", err))
		}
		out, err := perform(c, ctx, r.Fields)
		if err != nil {
			return refusal(kind, r.ID, err)
		}
		return payload{kind, marshal(response[Out]{ResultCode: http.StatusOK, Success: true, RequestID: r.ID, Fields: out})}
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
	case kind == "ConfigQueryResponse" && code == http.StatusNotImplemented: // Or the client would use its old copy.
	case f.transient() || !slices.Contains(examined, kind):
		kind = errorResponse
	}
	return failed(kind, requestID, code, f.message)
}

func failed(kind, requestID string, code int, message string) payload {
	return payload{kind, marshal(response[nothing]{ResultCode: http.StatusInternalServerError, ErrorCode: code, Message: message, RequestID: requestID})}
}
