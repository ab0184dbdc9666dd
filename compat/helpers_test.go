package compat

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/clients"
	"github.com/nacos-group/nacos-sdk-go/v2/clients/config_client"
	"github.com/nacos-group/nacos-sdk-go/v2/clients/naming_client"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"

	"github.com/troupe/troupe/cmd/node/app"
	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/testenv"
)

const loopback = "127.0.0.1"

// clientFiles outlasts the tests, since a closed client may still write there.
var clientFiles string

// TestMain makes the test binary's children into troupe binaries.
func TestMain(m *testing.M) {
	const asChild = "RUN_AS_TROUPE"
	if os.Getenv(asChild) != "" {
		app.Main()
	}
	os.Setenv(asChild, "1")
	keepToLoopback()
	var err error
	if clientFiles, err = os.MkdirTemp("", "troupe-compat-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(clientFiles)
	m.Run()
}

// keepToLoopback covers what the client's config does not. With no Endpoint and no
// OpenKMS it calls no address server and no KMS, and it finds its own address
// without dialling. But variables can send it to a cloud for credentials.
func keepToLoopback() {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if upper := strings.ToUpper(name); strings.HasPrefix(upper, "ALIBABA_CLOUD_") || strings.HasPrefix(upper, "NACOS") || strings.HasSuffix(upper, "_PROXY") {
			os.Unsetenv(name)
		}
	}
	http.DefaultTransport.(*http.Transport).DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if !strings.HasPrefix(address, loopback+":") {
			panic("the client tried to reach " + address)
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startCluster(t *testing.T) *local.Cluster {
	t.Helper()
	cluster, err := local.NewCluster(t.TempDir(), 3, "--nacos="+loopback+":0")
	check(t, err)
	t.Cleanup(cluster.Kill)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	check(t, cluster.Start(ctx))
	for _, node := range cluster.Nodes() {
		t.Cleanup(func() {
			if lines := strings.SplitAfter(node.Log(), "\n"); t.Failed() {
				t.Logf("%s logged:\n%s", node.ID, strings.Join(lines[max(0, len(lines)-40):], ""))
			}
		})
	}
	return cluster
}

type servers = []constant.ServerConfig

func portOf(address string) uint64 { return uint64(netip.MustParseAddrPort(address).Port()) }

// serversOf leaves the client to find the gRPC ports.
func serversOf(nodes ...*local.Node) (all servers) {
	for _, node := range nodes {
		all = append(all, constant.ServerConfig{IpAddr: loopback, Port: portOf(node.Nacos)})
	}
	return all
}

func settings(t *testing.T, namespace string, to servers) vo.NacosClientParam {
	cache, err := os.MkdirTemp(clientFiles, "cache-") //nolint:usetesting // See clientFiles.
	check(t, err)
	return vo.NacosClientParam{ServerConfigs: slices.Clone(to), ClientConfig: &constant.ClientConfig{
		NamespaceId: namespace, CacheDir: cache, LogDir: clientFiles,
		DisableUseSnapShot: true, NotLoadCacheAtStart: true, UpdateCacheWhenEmpty: true,
	}}
}

func configClient(t *testing.T, namespace string, to servers) config_client.IConfigClient {
	t.Helper()
	client, err := clients.NewConfigClient(settings(t, namespace, to))
	check(t, err)
	t.Cleanup(client.CloseClient)
	return client
}

func namingClient(t *testing.T, namespace string, to servers) naming_client.INamingClient {
	t.Helper()
	client, err := clients.NewNamingClient(settings(t, namespace, to))
	check(t, err)
	t.Cleanup(client.CloseClient)
	return client
}

// everyMethod runs a test for each method of Client, on a namespace of its own.
func everyMethod[Client any](t *testing.T, tests map[string]func(t *testing.T, namespace string)) {
	methods := reflect.TypeFor[Client]()
	if len(tests) != methods.NumMethod() {
		t.Errorf("%v has %d methods, and there are %d tests", methods, methods.NumMethod(), len(tests))
	}
	for method := range methods.Methods() {
		t.Run(method.Name, func(t *testing.T) {
			if tests[method.Name] == nil {
				t.Fatal("the method has no test")
			}
			t.Parallel()
			tests[method.Name](t, method.Name)
		})
	}
}

// succeed repeats a write, for which the client waits only a few seconds.
func succeed[Param any](t *testing.T, write func(Param) (bool, error), param Param) {
	t.Helper()
	eventually(t, true, func() (bool, error) { return write(param) })
}

func eventually[T any](t *testing.T, want T, get func() (T, error)) {
	t.Helper()
	testenv.Eventually(t, func() error {
		got, err := get()
		if err == nil && !reflect.DeepEqual(got, want) {
			err = fmt.Errorf("got %+v, want %+v", got, want)
		}
		return err
	})
}

func refused[Param any](t *testing.T, write func(Param) (bool, error), param Param, cause string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		done, err := write(param)
		if done {
			t.Fatalf("%+v was taken", param)
		}
		if !strings.Contains(fmt.Sprint(err), cause) {
			return fmt.Errorf("got %w, want an error that mentions %q", err, cause)
		}
		return nil
	})
}

// diary keeps what a callback is told.
type diary struct {
	mu      sync.Mutex
	entries []string
}

func (d *diary) note(entry string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.entries = append(d.entries, entry)
}

func (d *diary) all() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.entries)
}

func (d *diary) awaitLast(t *testing.T, want string) {
	t.Helper()
	eventually(t, []string{want}, func() ([]string, error) {
		all := d.all()
		return all[max(0, len(all)-1):], nil
	})
}
