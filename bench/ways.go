package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/bridge/embedded"
	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/processors/kv"
)

// way is one of the ways into a node.
type way struct {
	name        string
	write, read operation
}

type (
	sendWrite func(context.Context, *actors.Write) ([]byte, error)
	sendRead  func(context.Context, *actors.Read) ([]byte, error)
)

// encoded gives a byte-level way the same JSON to write and read as the typed one.
func encoded(name string, write sendWrite, read sendRead) way {
	return way{name, func(ctx context.Context, key string, value []byte) error {
		data, err := kv.Put.Encode(kv.PutRequest{Key: key, Value: value})
		if err == nil {
			data, err = write(ctx, &actors.Write{Group: "kv", Op: "put", Data: data})
		}
		if err == nil {
			_, err = kv.Put.Decode(data)
		}
		return err
	}, func(ctx context.Context, key string, _ []byte) error {
		data, err := kv.Get.Encode(kv.GetRequest{Key: key})
		if err == nil {
			data, err = read(ctx, &actors.Read{Group: "kv", Op: "get", Data: data})
		}
		if err == nil {
			_, err = kv.Get.Decode(data)
		}
		return err
	}}
}

const requestTimeout = 15 * time.Second

func byActorMessage(node *troupe.Node) way {
	ask := func(message any) ([]byte, error) {
		answer, err := node.System().Root.RequestFuture(node.Router(), message, requestTimeout).Result()
		if err != nil {
			return nil, err
		}
		reply := answer.(*actors.Reply)
		return reply.Data, reply.Err
	}
	return encoded("actor message",
		func(_ context.Context, w *actors.Write) ([]byte, error) { return ask(w) },
		func(_ context.Context, r *actors.Read) ([]byte, error) { return ask(r) })
}

// withNATS runs use with a way through the node's embedded server.
func withNATS(node *troupe.Node, use func(way) error) error {
	server, err := embedded.Start(node, embedded.Config{Listen: "127.0.0.1:0", Logger: quiet})
	if err != nil {
		return err
	}
	defer server.Close()
	config := server.Bridge()
	config.Logger = quiet
	link, err := bridge.Start(node, config)
	if err != nil {
		return err
	}
	defer link.Close()
	client, err := nats.Connect(server.URL())
	if err != nil {
		return err
	}
	defer client.Close()
	ask := func(subject string, data []byte) ([]byte, error) {
		reply, err := client.Request(subject, data, requestTimeout)
		if err != nil {
			return nil, err
		}
		return bridge.Result(reply)
	}
	return use(encoded("NATS",
		func(_ context.Context, w *actors.Write) ([]byte, error) {
			return ask(bridge.WriteSubject(node.Cluster(), w.Group, w.Op), w.Data)
		},
		func(_ context.Context, r *actors.Read) ([]byte, error) {
			return ask(bridge.ReadSubject(node.Cluster(), r.Group, r.Op), r.Data)
		}))
}

// withHTTP runs use with a way through the node's HTTP API.
func withHTTP(node *troupe.Node, use func(way) error) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := httpapi.Start(node, listener, quiet)
	defer server.Close()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4096}}
	defer client.CloseIdleConnections()
	post := func(path string, data []byte) ([]byte, error) {
		response, err := client.Post("http://"+listener.Addr().String()+"/v1/groups/"+path, "application/json", bytes.NewReader(data))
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
	return use(encoded("HTTP",
		func(_ context.Context, w *actors.Write) ([]byte, error) { return post(w.Group+"/write/"+w.Op, w.Data) },
		func(_ context.Context, r *actors.Read) ([]byte, error) { return post(r.Group+"/read/"+r.Op, r.Data) }))
}
