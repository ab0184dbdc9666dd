package main

import (
	"context"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	bucketName = "table"
	streamName = "KV_" + bucketName
)

// startJetStream has a bucket: what CreateKeyValue makes, less the direct reads, which may miss a write.
func startJetStream(dir string, _ load) (c cluster, err error) {
	servers, leader, err := startStream(dir, jetstream.StreamConfig{
		Name: streamName, Subjects: []string{"$KV." + bucketName + ".>"},
		MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, AllowRollup: true, DenyDelete: true,
	})
	for i := 0; i < replicas && err == nil; i++ {
		c[i], err = bucketClient(servers[(leader+i)%replicas])
	}
	return c, err
}

// startStream has three replicas of a stream, each of which syncs every write.
func startStream(dir string, config jetstream.StreamConfig) (servers [replicas]jetstream.JetStream, leader int, err error) {
	routes, err := reserveAddresses()
	if err != nil {
		return servers, 0, err
	}
	err = together(replicas, func(node int) (err error) {
		servers[node], err = openJetStream(dir, node, routes)
		return err
	})
	if config.Replicas, config.Storage = replicas, jetstream.FileStorage; err == nil {
		err = await(func() (err error) {
			leader, err = createStream(servers[0], config)
			return err
		})
	}
	return servers, leader, err
}

func openJetStream(dir string, node int, routes [replicas]string) (jetstream.JetStream, error) {
	route := net.TCPAddrFromAddrPort(netip.MustParseAddrPort(routes[node]))
	s, err := server.NewServer(&server.Options{
		ServerName: nodeID(node), Host: route.IP.String(), Port: server.RANDOM_PORT, NoLog: true, NoSigs: true,
		JetStream: true, StoreDir: filepath.Join(dir, nodeID(node)), SyncAlways: true,
		Cluster: server.ClusterOpts{Name: "bench", Host: route.IP.String(), Port: route.Port},
		Routes:  server.RoutesFromStr("nats://" + strings.Join(routes[:], ",nats://")),
	})
	if err != nil {
		return nil, err
	}
	s.Start()
	s.ReadyForConnections(startTimeout)
	connection, err := nats.Connect(s.ClientURL())
	if err != nil {
		return nil, err
	}
	return jetstream.New(connection, jetstream.WithDefaultTimeout(callTimeout))
}

// createStream returns the node that leads it.
func createStream(js jetstream.JetStream, config jetstream.StreamConfig) (leader int, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 250*time.Millisecond) // Servers with no leader yet are silent.
	defer cancel()
	stream, err := js.CreateStream(ctx, config)
	if err != nil {
		return 0, err
	}
	leader = slices.Index([]string{nodeID(0), nodeID(1), nodeID(2)}, stream.CachedInfo().Cluster.Leader)
	if leader < 0 {
		return 0, errNoLeader
	}
	return leader, nil
}

func bucketClient(js jetstream.JetStream) (client, error) {
	bucket, err := js.KeyValue(context.Background(), bucketName)
	return client{
		write: func(ctx context.Context, it *item) error {
			_, err := bucket.Put(ctx, it.key, it.value)
			return err
		},
		read: func(ctx context.Context, it *item) error {
			got, err := bucket.Get(ctx, it.key)
			if err != nil {
				return err
			}
			return it.check(got.Value())
		},
	}, err
}
