package compat

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nacos-group/nacos-sdk-go/v2/clients"
	"github.com/nacos-group/nacos-sdk-go/v2/clients/config_client"
	"github.com/nacos-group/nacos-sdk-go/v2/clients/naming_client"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"

	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/internal/securitytest"
	"github.com/troupe/troupe/security"
)

func startSecured(t *testing.T, authority securitytest.Authority) (nodes []*local.Node) {
	ids := []string{"n1", "n2", "n3"}
	var peers []string
	for _, id := range ids {
		address, err := local.ReserveAddress()
		check(t, err)
		peers = append(peers, id+"="+address)
	}
	for _, id := range ids {
		node, err := local.Serve(t.Context(), "--id="+id, "--data="+t.TempDir(), "--peers="+strings.Join(peers, ","), "--certs="+authority.Node(id), "--nacos="+loopback+":0")
		check(t, err)
		t.Cleanup(node.Kill)
		nodes = append(nodes, node)
	}
	return nodes
}

// user is a pair of clients that have logged in, or tried to.
type user struct {
	config config_client.IConfigClient
	naming naming_client.INamingClient
}

func logIn(t *testing.T, authority securitytest.Authority, node *local.Node, username, password string) (u user) {
	t.Helper()
	param := settings(t, "", servers{{Scheme: "https", IpAddr: loopback, Port: portOf(node.Nacos)}})
	param.ClientConfig.Username, param.ClientConfig.Password = username, password
	param.ClientConfig.TLSCfg = constant.TLSConfig{Appointed: true, Enable: true, CaFile: filepath.Join(authority.Dir, security.CAFile)}
	param.ClientConfig.DisableUseSnapShot = false // A refusal must not be hidden by an old copy.
	var err error
	u.config, err = clients.NewConfigClient(param)
	check(t, err)
	t.Cleanup(u.config.CloseClient)
	u.naming, err = clients.NewNamingClient(param)
	check(t, err)
	t.Cleanup(u.naming.CloseClient)
	return u
}

func (u user) wantNoConfig(t *testing.T) {
	t.Helper()
	refused(t, func(p vo.ConfigParam) (bool, error) {
		content, err := u.config.GetConfig(p)
		return content != "" || err == nil, err
	}, file("app.yaml", ""), "token")
}

func TestTLSAndLogin(t *testing.T) {
	authority := securitytest.New(t)
	nodes := startSecured(t, authority)
	writer := logIn(t, authority, nodes[0], "write", authority.Token(security.Write))
	reader := logIn(t, authority, nodes[1], "read", authority.Token(security.Read))
	stranger := logIn(t, authority, nodes[2], "write", "hunter2")

	succeed(t, writer.config.PublishConfig, file("app.yaml", "1"))
	changes := listenTo(t, reader.config, "app.yaml")
	succeed(t, writer.config.PublishConfig, file("app.yaml", "2"))
	changes.awaitLast(t, "2")
	eventually(t, 1, func() (int, error) { // A search goes over HTTP.
		page, err := reader.config.SearchConfig(vo.SearchConfigParam{Search: "accurate", DataId: "app.yaml", Group: group})
		if err != nil {
			return 0, err
		}
		return page.TotalCount, nil
	})

	instances, _ := subscribe(t, reader.naming, service)
	succeed(t, writer.naming.RegisterInstance, provider(t, "ephemeral", true))
	succeed(t, writer.naming.RegisterInstance, provider(t, "persistent", false))
	instances.awaitLast(t, "ephemeral persistent")

	refused(t, reader.config.PublishConfig, file("app.yaml", "3"), "needs the role write")
	refused(t, reader.naming.RegisterInstance, provider(t, "weak", true), "needs the role write")
	refused(t, stranger.config.PublishConfig, file("app.yaml", "4"), "token is needed")
	refused(t, stranger.naming.RegisterInstance, provider(t, "strange", true), "token is needed")
	refused(t, stranger.naming.RegisterInstance, provider(t, "strange", false), "403")
	stranger.wantNoConfig(t)
	if err := stranger.naming.Subscribe(&vo.SubscribeParam{ServiceName: service, GroupName: group}); !strings.Contains(fmt.Sprint(err), "token is needed") {
		t.Errorf("a stranger's subscription gives %v", err)
	}

	wantContent(t, writer.config, "app.yaml", "2")
	authority.Revoke("n1", "write")
	instances.awaitLast(t, "persistent")
	// Past five calls a second, the client asks no server and gives its old copy. So one refusal is all to expect.
	eventually(t, true, func() (bool, error) {
		content, err := writer.config.GetConfig(file("app.yaml", ""))
		return content == "" && strings.Contains(fmt.Sprint(err), "token"), nil
	})
	for _, node := range nodes {
		if strings.Contains(node.Log(), "eyJhbGci") { // Every JWT begins so.
			t.Errorf("%s has logged a token", node.ID)
		}
	}
}
