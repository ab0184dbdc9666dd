package app_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/cli/local"
	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/security"
	"github.com/troupe/troupe/testenv"
)

var namespaces = flag.Bool("namespaces", false, "run the test that needs ip, nsenter and user namespaces")

// inOwnNetwork reports whether the test has a network namespace to itself. If
// not, it has been run again in one. The machine's network is never touched.
func inOwnNetwork(t *testing.T) bool {
	const marker = "IN_OWN_NETWORK"
	if os.Getenv(marker) != "" {
		return true
	}
	again := command(t, "-test.run=^"+t.Name()+"$", "-test.timeout=5m", "-namespaces")
	again.Env = append(again.Env, marker+"=1", "RUN_AS_TROUPE=")
	again.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET
	again.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
	again.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	if out, err := again.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	return false
}

func shell(t *testing.T, format string, args ...any) {
	t.Helper()
	words := strings.Fields(fmt.Sprintf(format, args...))
	if out, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %v: %s", words, err, out)
	}
}

// Each node is on a subnet of its own, and the test is the router between them.
func subnetOf(id string) string { return "10.77." + strings.TrimPrefix(id, "n") + "." }
func hostOf(id string) string   { return subnetOf(id) + "2" }

func serveInNamespace(t *testing.T, id string, flags ...string) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	node := command(t, append([]string{"serve", "--data", t.TempDir(), "--listen=:7471", "--http=:7470", "--nats-listen=:4222"}, flags...)...)
	node.Stderr, node.SysProcAttr.Cloneflags = log, syscall.CLONE_NEWNET
	check(t, node.Start())
	t.Cleanup(func() {
		_, _, _ = node.Process.Kill(), node.Wait(), log.Close()
		if t.Failed() {
			t.Logf("%s logged:\n%s", id, contents(t, log.Name()))
		}
	})
	inside := "nsenter --net --target " + strconv.Itoa(node.Process.Pid)
	shell(t, "ip link add %s up type veth peer name eth0 netns %d", id, node.Process.Pid)
	shell(t, "ip address add %s1/24 dev %s", subnetOf(id), id)
	shell(t, "%s ip address add %s/24 dev eth0", inside, hostOf(id))
	shell(t, "%s ip link set eth0 up", inside)
	shell(t, "%s ip route add default via %s1", inside, subnetOf(id))
}

// dropBetween adds or deletes the rules by which packets between id and its peers vanish.
func dropBetween(t *testing.T, verb, id string) {
	for _, peer := range trio {
		shell(t, "ip rule %s from %s to %s blackhole", verb, hostOf(id), hostOf(peer))
		shell(t, "ip rule %s from %s to %s blackhole", verb, hostOf(peer), hostOf(id))
	}
}

func contents(t *testing.T, path ...string) []byte {
	data, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return data
}

// clientFrom trusts the authorities in the file ca, and has the admin's token of the one in dir.
func clientFrom(t *testing.T, id, ca, dir string) *httpapi.Client {
	roots, err := security.LoadRoots(ca)
	check(t, err)
	client, err := httpapi.NewClient(hostOf(id)+":7470", httpapi.Access{Roots: roots, Token: strings.TrimSpace(string(contents(t, dir, "admin.token")))})
	check(t, err)
	return client
}

func TestTLSClusterSurvivesANewAuthorityAndAPartition(t *testing.T) {
	if !*namespaces {
		t.Skip("make test-namespaces runs it")
	}
	if !inOwnNetwork(t) {
		return
	}
	check(t, os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0))
	var addresses []string
	for _, id := range trio {
		addresses = append(addresses, id+"="+hostOf(id)+":7471")
	}
	peers, old, fresh, both := strings.Join(addresses, ","), t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "ca.crt")
	run(t, "", "certs", "--dir", old, peers)
	run(t, "", "certs", "--dir", fresh, peers)
	check(t, os.WriteFile(both, slices.Concat(contents(t, old, security.CAFile), contents(t, fresh, security.CAFile)), 0o600))
	for _, id := range trio {
		serveInNamespace(t, id, "--certs", filepath.Join(old, id), "--peers", peers)
	}
	f := newFleet(t)
	enlist := func(ca, authority string, ids ...string) {
		t.Helper()
		for _, id := range ids {
			client := clientFrom(t, id, ca, authority)
			testenv.Eventually(t, func() error {
				_, err := client.Groups(t.Context())
				return errors.Join(err, client.Ready(t.Context()))
			})
			f.mu.Lock()
			f.running[id] = &local.Node{ID: id, Client: client}
			f.mu.Unlock()
		}
	}
	install := func(name string, from func(id string) []byte) {
		for _, id := range trio {
			check(t, os.WriteFile(filepath.Join(old, id, name), from(id), 0o600))
		}
	}
	enlist(both, old, trio...)
	load := f.keepWriting()

	for _, name := range []string{security.CAFile, security.TokenKeysFile} {
		install(name, func(string) []byte { return slices.Concat(contents(t, old, name), contents(t, fresh, name)) })
	}
	enlist(both, fresh, trio...)
	load.awaitMore()
	for _, name := range []string{security.KeyFile, security.CertFile} {
		install(name, func(id string) []byte { return contents(t, fresh, id, name) })
	}
	enlist(filepath.Join(fresh, security.CAFile), fresh, trio...)
	load.awaitMore()
	for _, name := range []string{security.CAFile, security.TokenKeysFile} {
		install(name, func(string) []byte { return contents(t, fresh, name) })
	}
	for _, id := range trio {
		testenv.Eventually(t, func() error {
			if _, err := clientFrom(t, id, both, old).Groups(t.Context()); !errors.Is(err, processors.Unauthorized) {
				return errors.Join(errors.New("the old token is not refused"), err)
			}
			return nil
		})
	}
	for range 15 { // At the traffic's pace, this outlasts the links that the old certificates opened.
		load.awaitMore()
	}
	if err := load.failure(); err != nil {
		t.Errorf("calls have failed during the rotation: %v", err)
	}

	var members []groups.GroupMembers
	testenv.Eventually(t, func() (err error) {
		if members, err = f.node("n1").Client.Admin(0).Members(t.Context(), "kv"); err == nil && members[0].Leader == "" {
			err = errors.New("kv has no leader")
		}
		return err
	})
	cutOff := f.withdraw(members[0].Leader)
	dropBetween(t, "add", cutOff.ID)
	lone := &actors.Write{Group: "kv", Op: "put", Data: []byte(`{"key":"lone","value":1}`), Timeout: 3 * time.Second}
	if _, err := cutOff.Client.Write(t.Context(), lone); !errors.Is(err, processors.Unknown) && !errors.Is(err, processors.Unavailable) {
		t.Errorf("a write to the leader that is cut off gives %v", err)
	}
	load.awaitMore()
	dropBetween(t, "del", cutOff.ID)
	enlist(both, fresh, cutOff.ID)
	load.finish()
	t.Logf("%d writes were acknowledged", load.acknowledged.Load())
}
