package httpapi

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/processors"
)

// answerGrace lets a node say why a call timed out before the client gives up.
const answerGrace = time.Second

// plainRequestToTLS is how package http answers one.
const plainRequestToTLS = "Client sent an HTTP request to an HTTPS server"

// Client calls one node. Its calls fail with a *processors.Error, as the node's do.
type Client struct {
	server *url.URL
	token  string
	// A bare transport follows no redirect, and without kept connections it never
	// sends a request again: a second answer would say nothing of the first attempt.
	transport *http.Transport
}

// Access is what a node with certificates asks of a client.
type Access struct {
	// Roots are the system's if nil.
	Roots *x509.CertPool
	Token string
}

// NewClient takes a node's URL, or just its HOST:PORT, which means TLS if there is any access.
func NewClient(server string, access Access) (*Client, error) {
	switch {
	case strings.Contains(server, "://"):
	case access == Access{}:
		server = "http://" + server
	default:
		server = "https://" + server
	}
	u, err := url.Parse(server)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return nil, processors.Invalid.Errorf("the server must be a URL of the form http://HOST:PORT or https://HOST:PORT")
	}
	if u.Scheme == "http" && access != (Access{}) {
		return nil, processors.Invalid.Errorf("a token or an authority is given, so the server's URL must begin with https://")
	}
	u.Path = cmp.Or(u.Path, "/")
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: access.Roots}}
	return &Client{server: u, token: access.Token, transport: transport}, nil
}

// Write runs a command.
func (c *Client) Write(ctx context.Context, w *actors.Write) ([]byte, error) {
	r, err := c.callRequest(w.Group, "write", w.Op, w.Data, params{timeout: w.Timeout, entity: w.Entity, expected: w.Expected, correlation: w.Correlation})
	if err != nil {
		return nil, err
	}
	if strings.ContainsFunc(w.Key, unicode.IsControl) || w.Key != strings.Trim(w.Key, " ") {
		return nil, processors.Invalid.Errorf("the idempotency key %.80q has a control character or a space at one end, which a header cannot carry", w.Key)
	}
	if w.Key != "" {
		r.Header.Set(keyHeader, w.Key)
	}
	return c.submit(ctx, r, w.Timeout, w.Group+"."+w.Op)
}

// submit is fetch for a request that has an effect, which silence leaves unknown.
func (c *Client) submit(ctx context.Context, r *http.Request, timeout time.Duration, what string) ([]byte, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	result, err := c.fetch(ctx, r, timeout)
	if _, answered := errors.AsType[*processors.Error](err); err != nil && !answered && connected.Load() {
		return nil, processors.Unknown.Errorf("%s may or may not be applied: no answer from %s: %v", what, c.server.Host, err)
	}
	return result, c.orUnavailable(err)
}

// Read runs a query.
func (c *Client) Read(ctx context.Context, q *actors.Read) ([]byte, error) {
	r, err := c.callRequest(q.Group, "read", q.Op, q.Data, params{timeout: q.Timeout, consistency: q.Consistency, entity: q.Entity})
	if err != nil {
		return nil, err
	}
	result, err := c.fetch(ctx, r, q.Timeout)
	return result, c.orUnavailable(err)
}

// Groups returns the node's view of each of its groups.
func (c *Client) Groups(ctx context.Context) (groups []events.Group, err error) {
	body, err := c.fetch(ctx, c.request(http.MethodGet, groupsPath), 0)
	if err == nil {
		err = json.Unmarshal(body, &groups)
	}
	return groups, c.orUnavailable(err)
}

// Ready returns nil if the node is ready, or else says why it is not.
func (c *Client) Ready(ctx context.Context) error {
	_, err := c.fetch(ctx, c.request(http.MethodGet, readyPath), 0)
	return c.orUnavailable(err)
}

// Events yields the node's RaftEvents until ctx ends. If the stream ends first,
// it yields an error.
func (c *Client) Events(ctx context.Context) iter.Seq2[events.RaftEvent, error] {
	return lines[events.RaftEvent](ctx, c, c.request(http.MethodGet, eventsPath), "events")
}

func lines[T any](ctx context.Context, c *Client, r *http.Request, what string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		err := stream(ctx, c, r, what, func(line T) bool { return yield(line, nil) })
		if err != nil && ctx.Err() == nil {
			yield(*new(T), c.orUnavailable(err))
		}
	}
}

func stream[T any](ctx context.Context, c *Client, r *http.Request, what string, yield func(T) bool) error {
	body, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	for text := bufio.NewReader(body); ; {
		line, err := text.ReadBytes('\n')
		if err != nil {
			return processors.Unavailable.Errorf("the stream of %s from %s has ended", what, c.server.Host)
		}
		var value T
		if err := json.Unmarshal(line, &value); err != nil || !yield(value) {
			return err
		}
	}
}

func (c *Client) request(method, path string) *http.Request {
	r := &http.Request{Method: method, URL: c.server.JoinPath(path), Header: http.Header{}}
	if c.token != "" {
		r.Header.Set("Authorization", "Bearer "+c.token)
	}
	return r
}

// callRequest refuses only what HTTP would garble: a name such as ".." leads to
// another route, and a node hangs up on a long body before its refusal is read.
func (c *Client) callRequest(group, verb, op string, data []byte, p params) (*http.Request, error) {
	if err := cmp.Or(processors.CheckName("group", group), processors.CheckName("operation", op)); err != nil {
		return nil, err
	}
	if len(data) > processors.MaxPayload {
		return nil, errPayloadTooLarge()
	}
	r := c.request(http.MethodPost, groupsPath+"/"+group+"/"+verb+"/"+op)
	r.URL.RawQuery = p.encode()
	setBody(r, data)
	return r, nil
}

func setBody(r *http.Request, data []byte) {
	r.Header.Set("Content-Type", "application/json")
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(data)), int64(len(data))
}

func (c *Client) fetch(ctx context.Context, r *http.Request, timeout time.Duration) ([]byte, error) {
	ctx, cancel := context.WithDeadline(ctx, time.Now().Add(cmp.Or(max(timeout, 0), troupe.DefaultCallTimeout)).Add(answerGrace))
	defer cancel()
	body, err := c.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

// open returns the body of a success. Its error is a *processors.Error only if
// the node sent one, or cannot have got the request.
func (c *Client) open(ctx context.Context, r *http.Request) (io.ReadCloser, error) {
	response, err := c.transport.RoundTrip(r.WithContext(ctx))
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, processors.Unavailable.Errorf("%s is not trusted: %v; give its cluster's ca.crt, and a name that it was issued for", c.server.Host, err)
	}
	if err != nil && strings.Contains(err.Error(), "malformed HTTP") { // net/http has no type for it.
		return nil, errors.New("that port does not speak HTTP; give the address of a node's --http")
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var failure processors.Error
	body, _ := io.ReadAll(io.LimitReader(response.Body, processors.MaxAnswer)) // What is cut off does not parse.
	if response.StatusCode == http.StatusBadRequest && bytes.HasPrefix(body, []byte(plainRequestToTLS)) {
		return nil, processors.Unauthorized.Errorf("%s takes only TLS: give its cluster's ca.crt and a token", c.server.Host)
	}
	if json.Unmarshal(body, &failure) != nil || statuses[failure.Code] != response.StatusCode {
		return nil, fmt.Errorf("something that is not Troupe replied %q", response.Status)
	}
	return nil, &failure
}

func (c *Client) orUnavailable(err error) error {
	if err == nil {
		return nil
	}
	return processors.AsError(fmt.Errorf("no answer from %s: %w", c.server.Host, err), processors.Unavailable)
}
