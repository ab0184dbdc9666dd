package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
)

func startEtcd(dir string, _ load) (c cluster, err error) {
	members, err := startEtcdMembers(dir)
	for i := range c {
		c[i] = etcdClient(members[i])
	}
	return c, err
}

// startEtcdMembers puts the leader first. Its clients do without gRPC, which is twice as fast.
func startEtcdMembers(dir string) (members [replicas]*clientv3.Client, err error) {
	peers, err := reserveAddresses()
	if err != nil {
		return members, err
	}
	err = together(replicas, func(node int) error {
		member, err := openEtcd(dir, node, anyPort, peers[:])
		if err == nil {
			members[node] = v3client.New(member.Server)
		}
		return err
	})
	if err != nil {
		return members, err
	}
	leader, err := etcdLeader(members)
	members[0], members[leader] = members[leader], members[0]
	return members, err
}

// openEtcd starts a member at its defaults, and waits until it serves.
func openEtcd(dir string, node int, address string, peers []string) (*embed.Etcd, error) {
	urls := func(address string) []url.URL { return []url.URL{{Scheme: "http", Host: address}} }
	var founders []string
	for i, peer := range peers {
		founders = append(founders, nodeID(i)+"=http://"+peer)
	}
	config := embed.NewConfig()
	config.Name, config.Dir, config.LogLevel = nodeID(node), filepath.Join(dir, nodeID(node)), "error"
	config.InitialCluster = strings.Join(founders, ",")
	config.ListenPeerUrls, config.AdvertisePeerUrls = urls(peers[node]), urls(peers[node])
	config.ListenClientUrls, config.AdvertiseClientUrls = urls(address), urls(address)
	member, err := embed.StartEtcd(config)
	if err != nil {
		return nil, err
	}
	select {
	case <-member.Server.ReadyNotify():
		return member, nil
	case err := <-member.Err():
		return nil, err
	}
}

const etcdCommand = "etcd"

// serveEtcd is one member as a process.
func serveEtcd(args []string) error {
	if len(args) != 3+replicas {
		return errors.New("usage: etcd DIR NODE ADDRESS PEER PEER PEER")
	}
	node, err := strconv.Atoi(args[1])
	if err != nil || node < 0 || node >= replicas {
		return fmt.Errorf("there is no node %s", args[1])
	}
	member, err := openEtcd(args[0], node, args[2], args[3:])
	if err != nil {
		return err
	}
	return <-member.Err()
}

func etcdLeader(members [replicas]*clientv3.Client) (leader int, err error) {
	err = await(func() error {
		if leader = slices.IndexFunc(members[:], etcdLeads); leader < 0 {
			return errNoLeader
		}
		return nil
	})
	return max(leader, 0), err
}

func etcdLeads(member *clientv3.Client) bool {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	status, err := member.Status(ctx, strings.Join(member.Endpoints(), "")) // One in this process has no endpoint.
	return err == nil && status.Leader == status.Header.MemberId
}

func etcdClient(member *clientv3.Client) client {
	return client{
		write: func(ctx context.Context, it *item) error {
			_, err := member.Put(ctx, it.key, string(it.value))
			return err
		},
		read: func(ctx context.Context, it *item) error {
			got, err := member.Get(ctx, it.key)
			switch {
			case err != nil:
				return err
			case len(got.Kvs) == 0:
				return it.check(nil)
			default:
				return it.check(got.Kvs[0].Value)
			}
		},
	}
}
