package compat

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nacos-group/nacos-sdk-go/v2/clients"
	"github.com/nacos-group/nacos-sdk-go/v2/clients/naming_client"
	"github.com/nacos-group/nacos-sdk-go/v2/model"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
)

const service = "tea"

// provider is an instance that passes health checks, and has its name in its metadata.
func provider(t *testing.T, name string, ephemeral bool) vo.RegisterInstanceParam {
	listener := listen(t)
	go func() {
		for probe, err := listener.Accept(); err == nil; probe, err = listener.Accept() {
			_ = probe.Close()
		}
	}()
	return vo.RegisterInstanceParam{
		ServiceName: service, GroupName: group, Ip: loopback, Port: portOf(listener.Addr().String()),
		Weight: 1, Enable: true, Healthy: true, Ephemeral: ephemeral, Metadata: map[string]string{"name": name},
	}
}

func departure(p vo.RegisterInstanceParam) vo.DeregisterInstanceParam {
	return vo.DeregisterInstanceParam{ServiceName: p.ServiceName, GroupName: p.GroupName, Ip: p.Ip, Port: p.Port, Cluster: p.ClusterName, Ephemeral: p.Ephemeral}
}

func batch(instances ...vo.RegisterInstanceParam) vo.BatchRegisterInstanceParam {
	return vo.BatchRegisterInstanceParam{ServiceName: service, GroupName: group, Instances: instances}
}

func namesOf(instances []model.Instance) string {
	var names []string
	for _, i := range instances {
		names = append(names, i.Metadata["name"])
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func wantInstances(t *testing.T, client naming_client.INamingClient, want string, clusters ...string) (found []model.Instance) {
	t.Helper()
	eventually(t, want, func() (_ string, err error) {
		found, err = client.SelectAllInstances(vo.SelectAllInstancesParam{ServiceName: service, GroupName: group, Clusters: clusters})
		return namesOf(found), err
	})
	return found
}

func subscribe(t *testing.T, client naming_client.INamingClient, name string) (*diary, *vo.SubscribeParam) {
	t.Helper()
	heard := &diary{}
	param := &vo.SubscribeParam{ServiceName: name, GroupName: group, SubscribeCallback: func(all []model.Instance, _ error) { heard.note(namesOf(all)) }}
	check(t, client.Subscribe(param))
	return heard, param
}

type namingTest func(t *testing.T, owner, user naming_client.INamingClient, ephemeral bool)

func TestEveryNamingMethod(t *testing.T) {
	nodes := startCluster(t).Nodes()
	// Each test registers through one node, and looks through another.
	pair := func(t *testing.T, namespace string) (owner, user naming_client.INamingClient) {
		return namingClient(t, namespace, serversOf(nodes[0])), namingClient(t, namespace, serversOf(nodes[1:]...))
	}
	bothKinds := func(test namingTest) func(*testing.T, string) {
		return func(t *testing.T, namespace string) {
			for kind, ephemeral := range map[string]bool{"ephemeral": true, "persistent": false} {
				t.Run(kind, func(t *testing.T) {
					owner, user := pair(t, namespace+"-"+kind)
					test(t, owner, user, ephemeral)
				})
			}
		}
	}

	everyMethod[naming_client.INamingClient](t, map[string]func(*testing.T, string){
		"RegisterInstance": bothKinds(func(t *testing.T, owner, user naming_client.INamingClient, ephemeral bool) {
			p := provider(t, "茶 a&b=c;d", ephemeral)
			p.Weight, p.ClusterName = 2.5, "east"
			succeed(t, owner.RegisterInstance, p)
			got := wantInstances(t, user, p.Metadata["name"])[0]
			if got.Ip != p.Ip || got.Port != p.Port || got.Weight != 2.5 || got.ClusterName != "east" || got.ServiceName != "shop@@tea" ||
				got.Ephemeral != ephemeral || !got.Healthy || !got.Enable || got.InstanceId == "" {
				t.Errorf("registered %+v, and found %+v", p, got)
			}
			p.Weight = -1
			refused(t, owner.RegisterInstance, p, map[bool]string{true: `"weight" is -1`, false: "400"}[ephemeral])
		}),

		"BatchRegisterInstance": func(t *testing.T, namespace string) {
			owner, user := pair(t, namespace)
			a, b, c := provider(t, "a", true), provider(t, "b", true), provider(t, "c", true)
			succeed(t, owner.BatchRegisterInstance, batch(a, b))
			wantInstances(t, user, "a b")
			succeed(t, owner.BatchRegisterInstance, batch(b, c))
			wantInstances(t, user, "b c")
			succeed(t, owner.RegisterInstance, a)
			wantInstances(t, user, "a")
		},

		"DeregisterInstance": bothKinds(func(t *testing.T, owner, user naming_client.INamingClient, ephemeral bool) {
			leaving := provider(t, "leaving", ephemeral)
			leaving.ClusterName = "east"
			succeed(t, owner.RegisterInstance, leaving)
			succeed(t, user.RegisterInstance, provider(t, "staying", ephemeral))
			wantInstances(t, user, "leaving staying")
			succeed(t, owner.DeregisterInstance, departure(leaving))
			wantInstances(t, user, "staying")
		}),

		"UpdateInstance": bothKinds(func(t *testing.T, owner, user naming_client.INamingClient, ephemeral bool) {
			p := provider(t, "old", ephemeral)
			succeed(t, owner.RegisterInstance, p)
			wantInstances(t, user, "old")
			p.Weight, p.Metadata = 7, map[string]string{"name": "new"}
			succeed(t, owner.UpdateInstance, vo.UpdateInstanceParam(p))
			if got := wantInstances(t, user, "new")[0]; got.Weight != 7 {
				t.Errorf("found %+v", got)
			}
			p.Enable = false
			succeed(t, owner.UpdateInstance, vo.UpdateInstanceParam(p))
			wantInstances(t, user, "")
		}),

		"GetService": func(t *testing.T, namespace string) {
			// This client also polls, which nothing else makes it do.
			polling := settings(t, "", serversOf(nodes...))
			polling.ClientConfig.AsyncUpdateService = true
			client, err := clients.NewNamingClient(polling)
			check(t, err)
			defer client.CloseClient()
			p := provider(t, "a", true)
			p.ServiceName, p.GroupName = namespace, ""
			succeed(t, client.RegisterInstance, p)
			var got model.Service
			eventually(t, "DEFAULT_GROUP GetService: a", func() (_ string, err error) {
				got, err = client.GetService(vo.GetServiceParam{ServiceName: namespace})
				return got.GroupName + " " + got.Name + ": " + namesOf(got.Hosts), err
			})
			eventually(t, true, func() (bool, error) {
				later, err := client.GetService(vo.GetServiceParam{ServiceName: namespace})
				return later.LastRefTime > got.LastRefTime && namesOf(later.Hosts) == "a", err
			})
		},

		"SelectAllInstances": func(t *testing.T, namespace string) {
			owner, user := pair(t, namespace)
			wantInstances(t, user, "", "west", "east")
			for cluster, ephemeral := range map[string]bool{"east": true, "west": false, "north": false} {
				p := provider(t, cluster, ephemeral)
				p.ClusterName = cluster
				succeed(t, owner.RegisterInstance, p)
			}
			wantInstances(t, user, "east west", "west", "east")
			wantInstances(t, user, "north", "north")
			wantInstances(t, user, "east north west")
		},

		"SelectInstances": func(t *testing.T, namespace string) {
			owner, user := pair(t, namespace)
			// Its port is open, and so the health checks bring it round.
			recovering, sick := provider(t, "recovering", false), provider(t, "sick", true)
			recovering.Healthy, sick.Healthy = false, false
			succeed(t, owner.RegisterInstance, recovering)
			succeed(t, owner.RegisterInstance, sick)
			for healthy, want := range map[bool]string{true: "recovering", false: "sick"} {
				eventually(t, want, func() (string, error) {
					found, err := user.SelectInstances(vo.SelectInstancesParam{ServiceName: service, GroupName: group, HealthyOnly: healthy})
					return namesOf(found), err
				})
			}
		},

		"SelectOneHealthyInstance": bothKinds(func(t *testing.T, owner, user naming_client.INamingClient, ephemeral bool) {
			idle := provider(t, "idle", ephemeral)
			idle.Weight = 0
			succeed(t, owner.RegisterInstance, idle)
			succeed(t, user.RegisterInstance, provider(t, "busy", ephemeral))
			wantInstances(t, user, "busy idle")
			chosen, err := user.SelectOneHealthyInstance(vo.SelectOneHealthInstanceParam{ServiceName: service, GroupName: group})
			if err != nil || chosen.Metadata["name"] != "busy" {
				t.Errorf("chose %+v, %v", chosen, err)
			}
		}),

		"Subscribe": bothKinds(func(t *testing.T, owner, user naming_client.INamingClient, ephemeral bool) {
			heard, _ := subscribe(t, user, service)
			p := provider(t, "a", ephemeral)
			succeed(t, owner.RegisterInstance, p)
			heard.awaitLast(t, "a")
			succeed(t, owner.DeregisterInstance, departure(p))
			heard.awaitLast(t, "")
			if err := user.Subscribe(&vo.SubscribeParam{ServiceName: strings.Repeat("x", 513)}); err == nil {
				t.Error("a subscription to an impossible name succeeds")
			}
		}),

		"Unsubscribe": bothKinds(func(t *testing.T, owner, user naming_client.INamingClient, ephemeral bool) {
			dropped, param := subscribe(t, user, service)
			kept, _ := subscribe(t, user, "urn")
			check(t, user.Unsubscribe(param))
			p := provider(t, "a", ephemeral)
			succeed(t, owner.RegisterInstance, p)
			p.ServiceName = "urn"
			succeed(t, owner.RegisterInstance, p)
			kept.awaitLast(t, "a")
			if slices.Contains(dropped.all(), "a") {
				t.Error("a subscriber that had left was called")
			}
		}),

		"GetAllServicesInfo": func(t *testing.T, namespace string) {
			owner, user := pair(t, namespace)
			for i, name := range []string{"c", "a", "b"} {
				p := provider(t, name, i%2 == 0)
				p.ServiceName = name
				succeed(t, owner.RegisterInstance, p)
			}
			for want, param := range map[string]vo.GetAllServiceInfoParam{
				"3 [a b c]": {GroupName: group},
				"3 [c]":     {GroupName: group, PageNo: 2, PageSize: 2},
				"0 []":      {},
			} {
				eventually(t, want, func() (string, error) {
					list, err := user.GetAllServicesInfo(param)
					return fmt.Sprint(list.Count, list.Doms), err
				})
			}
		},

		"ServerHealthy": func(t *testing.T, namespace string) {
			client := namingClient(t, namespace, serversOf(nodes...))
			healthy := func() (bool, error) { return client.ServerHealthy(), nil }
			eventually(t, true, healthy)
			client.CloseClient() // Now it asks over HTTP.
			eventually(t, true, healthy)
		},

		"CloseClient": func(t *testing.T, namespace string) {
			owner, user := pair(t, namespace)
			succeed(t, owner.RegisterInstance, provider(t, "ephemeral", true))
			succeed(t, owner.RegisterInstance, provider(t, "persistent", false))
			wantInstances(t, user, "ephemeral persistent")
			owner.CloseClient()
			wantInstances(t, user, "persistent")
		},
	})
}
