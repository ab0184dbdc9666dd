package compat

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nacos-group/nacos-sdk-go/v2/clients/config_client"
	"github.com/nacos-group/nacos-sdk-go/v2/util"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
)

const group = "shop"

func file(dataID, content string) vo.ConfigParam {
	return vo.ConfigParam{DataId: dataID, Group: group, Content: content}
}

func wantContent(t *testing.T, client config_client.IConfigClient, dataID, want string) {
	t.Helper()
	eventually(t, want, func() (string, error) { return client.GetConfig(file(dataID, "")) })
}

func listenTo(t *testing.T, client config_client.IConfigClient, dataID string) *diary {
	t.Helper()
	heard, param := &diary{}, file(dataID, "")
	param.OnChange = func(_, _, _, content string) { heard.note(content) }
	check(t, client.ListenConfig(param))
	return heard
}

func TestEveryConfigMethod(t *testing.T) {
	nodes := startCluster(t).Nodes()
	// Each test writes through one node, and reads through another.
	pair := func(t *testing.T, namespace string) (writer, reader config_client.IConfigClient) {
		return configClient(t, namespace, serversOf(nodes[0])), configClient(t, namespace, serversOf(nodes[1:]...))
	}

	everyMethod[config_client.IConfigClient](t, map[string]func(*testing.T, string){
		"GetConfig": func(t *testing.T, namespace string) {
			writer, reader := pair(t, namespace)
			wantContent(t, reader, "app.yaml", "")
			for _, content := range []string{"tea: 茶 🍵\n\"<&>\" %41+\x00\r\n", strings.Repeat("0123456789", 70_000)} {
				succeed(t, writer.PublishConfig, file("app.yaml", content))
				wantContent(t, reader, "app.yaml", content)
			}
			wantContent(t, configClient(t, "", serversOf(nodes...)), "app.yaml", "")
		},

		"PublishConfig": func(t *testing.T, namespace string) {
			writer, reader := pair(t, namespace)
			swap := func(from, to string) vo.ConfigParam {
				param := file("limit", to)
				param.CasMd5 = util.Md5(from)
				return param
			}
			// A swap is not repeated: it is its effect that is waited for.
			for _, step := range [][2]string{{"anything, since it is missing", "1"}, {"1", "2"}} {
				_, _ = writer.PublishConfig(swap(step[0], step[1]))
				wantContent(t, reader, "limit", step[1])
			}
			refused(t, writer.PublishConfig, swap("1", "3"), "MD5 mismatch")
			refused(t, writer.PublishConfig, vo.ConfigParam{DataId: "limit", Group: group, Content: "4", BetaIps: loopback}, "not supported")
			refused(t, writer.PublishConfig, vo.ConfigParam{DataId: "limit", Group: group, Content: "5", Tag: "canary"}, "not supported")
			refused(t, writer.PublishConfig, file("limit", strings.Repeat("6", 1<<20)), "the limit is")
			wantContent(t, reader, "limit", "2")
		},

		"DeleteConfig": func(t *testing.T, namespace string) {
			writer, reader := pair(t, namespace)
			succeed(t, writer.PublishConfig, file("old", "x"))
			wantContent(t, reader, "old", "x")
			succeed(t, writer.DeleteConfig, file("old", ""))
			wantContent(t, reader, "old", "")
			succeed(t, writer.DeleteConfig, file("never", ""))
		},

		"ListenConfig": func(t *testing.T, namespace string) {
			for _, namespace := range []string{namespace, "", "public"} {
				t.Run(fmt.Sprintf("in %q", namespace), func(t *testing.T) {
					t.Parallel()
					writer, reader := pair(t, namespace)
					dataID := "heard-in-" + namespace
					heard := listenTo(t, reader, dataID)
					for _, content := range []string{"1", "2", "3"} {
						succeed(t, writer.PublishConfig, file(dataID, content))
						heard.awaitLast(t, content)
					}
					succeed(t, writer.DeleteConfig, file(dataID, ""))
					heard.awaitLast(t, "")
				})
			}
		},

		"CancelListenConfig": func(t *testing.T, namespace string) {
			writer, reader := pair(t, namespace)
			dropped, kept := listenTo(t, reader, "dropped"), listenTo(t, reader, "kept")
			succeed(t, writer.PublishConfig, file("dropped", "1"))
			dropped.awaitLast(t, "1")
			check(t, reader.CancelListenConfig(file("dropped", "")))
			succeed(t, writer.PublishConfig, file("dropped", "2"))
			succeed(t, writer.PublishConfig, file("kept", "2"))
			kept.awaitLast(t, "2")
			if slices.Contains(dropped.all(), "2") {
				t.Error("a cancelled listener was called")
			}
		},

		"SearchConfig": func(t *testing.T, namespace string) {
			writer, reader := pair(t, namespace)
			for _, dataID := range []string{"db.a", "db.b", "db.c", "web"} {
				succeed(t, writer.PublishConfig, vo.ConfigParam{DataId: dataID, Group: group, Content: "of " + dataID, AppName: "app-" + dataID[:2], Type: "text"})
			}
			for want, search := range map[string]vo.SearchConfigParam{
				"3 in 2 pages: [of db.c]": {Search: "blur", DataId: "db.*", PageNo: 2, PageSize: 2},
				"1 in 1 pages: [of db.b]": {Search: "accurate", DataId: "db.b", Group: group},
				"1 in 1 pages: [of web]":  {Search: "accurate", AppName: "app-we"},
				"0 in 0 pages: []":        {Search: "accurate", DataId: "db"},
			} {
				eventually(t, want, func() (string, error) {
					page, err := reader.SearchConfig(search)
					if err != nil {
						return "", err
					}
					var contents []string
					for _, item := range page.PageItems {
						if contents = append(contents, item.Content); item.Tenant != namespace || item.Md5 != util.Md5(item.Content) {
							t.Errorf("found %+v", item)
						}
					}
					return fmt.Sprintf("%d in %d pages: %v", page.TotalCount, page.PagesAvailable, contents), nil
				})
			}
		},

		"CloseClient": func(t *testing.T, namespace string) {
			doors := doorsTo(t, nodes)
			client := configClient(t, namespace, doors.servers())
			succeed(t, client.PublishConfig, file("stays", "1"))
			doors.awaitOnly(t)
			client.CloseClient()
			eventually(t, 0, func() (int, error) { return len(doors.inUse()), nil })
			wantContent(t, configClient(t, namespace, serversOf(nodes...)), "stays", "1")
		},
	})
}
