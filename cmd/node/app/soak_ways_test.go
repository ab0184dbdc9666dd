//go:build unix

package app_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/processors"
)

type way string

const (
	overHTTP way = "HTTP"
	overNATS way = "NATS"
)

// entrance is the ways into one process. They fail with a *processors.Error only
// if a node sent one, or if the request surely reached none.
type entrance struct {
	node string
	url  string
	http *http.Transport // The command line's client would not wait for a late answer.
	nats *nats.Conn
}

func (e entrance) send(ctx context.Context, w way, q request, timeout time.Duration) ([]byte, error) {
	if w == overNATS {
		return e.publish(ctx, q, timeout)
	}
	return e.post(ctx, q, timeout)
}

func (e entrance) post(ctx context.Context, q request, timeout time.Duration) ([]byte, error) {
	url := fmt.Sprintf("%s/v1/groups/kv/write/%s?timeout=%v", e.url, q.verb, timeout)
	if q.verb == get {
		url = fmt.Sprintf("%s/v1/groups/kv/read/get?timeout=%v&consistency=%s", e.url, timeout, q.consistency)
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(q.payload()))
	if err != nil {
		return nil, err
	}
	r.GetBody = nil // Or else the transport might repeat the request unseen.
	if q.once != "" {
		r.Header.Set(bridge.KeyHeader, q.once)
	}
	response, err := e.http.RoundTrip(r)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, processors.AsError(err, processors.Unavailable)
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return io.ReadAll(response.Body)
	}
	var failure processors.Error
	if err := json.UnmarshalRead(response.Body, &failure); err != nil {
		return nil, err
	}
	return nil, &failure
}

func (e entrance) publish(ctx context.Context, q request, timeout time.Duration) ([]byte, error) {
	msg := &nats.Msg{Subject: bridge.WriteSubject("default", "kv", string(q.verb)), Header: nats.Header{}, Data: q.payload()}
	msg.Header.Set(bridge.TimeoutHeader, timeout.String())
	if q.verb == get {
		msg.Subject = bridge.ReadSubject("default", "kv", "get")
		msg.Header.Set(bridge.ConsistencyHeader, string(q.consistency))
	} else if q.once != "" {
		msg.Header.Set(bridge.KeyHeader, q.once)
	}
	reply, err := e.nats.RequestMsgWithContext(ctx, msg)
	if errors.Is(err, nats.ErrNoResponders) {
		return nil, processors.AsError(err, processors.Unavailable)
	} else if err != nil {
		return nil, err
	}
	return bridge.Result(reply)
}
