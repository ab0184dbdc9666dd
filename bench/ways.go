package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/bridge/embedded"
	"github.com/troupe/troupe/internal/httpapi"
)

// way is a way in to the group kv.
type way struct {
	name    string
	node    int
	connect func(*troupe.Node, access) (client, error)
	secured bool
}

var (
	byGo     = way{name: "Go", connect: func(node *troupe.Node, _ access) (client, error) { return kvSchema.typed(node), nil }}
	overNATS = way{name: "NATS", connect: serveNATS}
	overHTTP = way{name: "HTTP", connect: serveHTTP}

	everyWay = []way{
		byGo, {name: "Go, on a follower", node: 1, connect: byGo.connect},
		{name: "actor message", connect: func(node *troupe.Node, _ access) (client, error) { return kvSchema.byFuture(node, "kv"), nil }},
		overNATS, overHTTP,
	}
)

func wayTrials() (trials []trial) {
	for _, verb := range []string{"write", "read"} {
		for _, l := range []load{usualLoad(1, 1), usualLoad(1, 256), usualLoad(1, 256).withValues(4 << 10), usualLoad(1, 16).withValues(512 << 10)} {
			t := trial{name: fmt.Sprintf("ways-%s-%dc-%dB", verb, l.clients, l.valueSize), metrics: byRate}
			for _, way := range everyWay {
				t.entrants = append(t.entrants, way.enter(l, verb == "read"))
			}
			trials = append(trials, t)
		}
	}
	return trials
}

func (w way) enter(l load, reading bool) entrant {
	return entrant{system: troupeSystem, name: w.name, run: func(dir string) (sample, error) {
		t, a, err := foundKV(dir, w.secured)
		if err != nil {
			return sample{}, err
		}
		c, err := w.connect(t.nodes[w.node], a)
		switch {
		case err != nil:
			return sample{}, err
		case reading:
			return l.prepare().reads(kvSchema.typed(t.nodes[0]), c)
		default:
			return l.prepare().writes(c)
		}
	}}
}

func (s schema[Ack]) byFuture(node *troupe.Node, group string) client {
	ask := func(message any) ([]byte, error) {
		answer, err := node.System().Root.RequestFuture(node.Router(), message, callTimeout).Result()
		if err != nil {
			return nil, err
		}
		reply := answer.(*actors.Reply)
		return reply.Data, reply.Err
	}
	return s.encoded(func(_ context.Context, _ int, data []byte) ([]byte, error) {
		return ask(&actors.Write{Group: group, Op: s.put.Name(), Data: data})
	}, func(_ context.Context, _ int, data []byte) ([]byte, error) {
		return ask(&actors.Read{Group: group, Op: s.get.Name(), Data: data})
	})
}

func serveNATS(node *troupe.Node, a access) (client, error) {
	server, err := embedded.Start(node, embedded.Config{Listen: anyPort, Logger: quiet})
	if err != nil {
		return client{}, err
	}
	config := server.Bridge()
	config.Logger = quiet
	if _, err := bridge.Start(node, config); err != nil {
		return client{}, err
	}
	return byNATS(server.URL(), a)
}

func byNATS(url string, a access) (client, error) {
	options := nats.GetDefaultOptions()
	options.Url, options.TLSConfig, options.Token = url, a.tls, a.token
	connection, err := options.Connect()
	ask := func(subject string) exchange {
		return func(_ context.Context, _ int, data []byte) ([]byte, error) {
			reply, err := connection.Request(subject, data, callTimeout)
			if err != nil {
				return nil, err
			}
			return bridge.Result(reply)
		}
	}
	return kvSchema.encoded(ask(bridge.WriteSubject("default", "kv", "put")), ask(bridge.ReadSubject("default", "kv", "get"))), err
}

func serveHTTP(node *troupe.Node, a access) (client, error) {
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return client{}, err
	}
	httpapi.Start(node, listener, quiet)
	if a.tls != nil {
		return byHTTP("https://"+listener.Addr().String(), a), nil
	}
	return byHTTP("http://"+listener.Addr().String(), a), nil
}

// byHTTP keeps a connection for each caller.
func byHTTP(url string, a access) client {
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4096, TLSClientConfig: a.tls}}
	post := func(url string) exchange {
		return func(_ context.Context, _ int, data []byte) ([]byte, error) {
			request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(data))
			if err != nil {
				return nil, err
			}
			if a.token != "" {
				request.Header.Set("Authorization", "Bearer "+a.token)
			}
			response, err := web.Do(request)
			if err != nil {
				return nil, err
			}
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			if err == nil && response.StatusCode != http.StatusOK {
				err = errors.New(string(body))
			}
			return body, err
		}
	}
	return kvSchema.encoded(post(url+"/v1/groups/kv/write/put"), post(url+"/v1/groups/kv/read/get"))
}
