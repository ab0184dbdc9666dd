package app_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe/bridge"
	"github.com/troupe/troupe/events"
	"github.com/troupe/troupe/testenv"
)

func TestASignalStopsANodeCleanly(t *testing.T) {
	dir := t.TempDir()
	for i, signal := range []os.Signal{syscall.SIGTERM, os.Interrupt} {
		node := serve(t, "--data", dir)
		if got := call(t, node, "write", "tally", "count", "1"); got != fmt.Sprint(i+1) {
			t.Errorf("the binary's own processor answers %s in run %d", got, i+1)
		}
		stream := watch(t, command(t, "events", "--server", node.HTTP))
		stream.until("leader_start", "group=tally node=n1")
		check(t, stream.Process.Signal(signal))
		check(t, stream.Wait())

		conn := connect(t, node.NATS)
		farewell := make(chan *nats.Msg, 1)
		_, err := conn.ChanSubscribe(bridge.EventSubject("default", "tally", events.LeaderStop), farewell)
		check(t, err)
		check(t, conn.Flush())
		check(t, node.Stop(signal))
		if log := node.Log(); !strings.Contains(log, `"msg":"stopped"`) || strings.Contains(log, `"level":"ERROR"`) {
			t.Error("the stop was not clean")
		}
		if event := nextEvent(t, farewell); event.Node != "n1" {
			t.Errorf("the last event is %+v", event)
		}
	}
}

func TestAnOutsideNATSServer(t *testing.T) {
	const password = "open-sesame"
	outside, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, Username: "me", Password: password, NoSigs: true})
	check(t, err)
	outside.Start()
	t.Cleanup(outside.Shutdown)
	if !outside.ReadyForConnections(patience) {
		t.Fatal("the NATS server did not start")
	}
	url := fmt.Sprintf("nats://me:%s@%s", password, outside.Addr())

	node := serve(t, "--data", t.TempDir(), "--cluster=shop", "--log-level=debug", "--nats", url)
	conn := connect(t, url)
	testenv.Eventually(t, func() error {
		reply, err := conn.Request(bridge.WriteSubject("shop", "kv", "put"), []byte(putOwnName("outside")), patience)
		if err == nil {
			_, err = bridge.Result(reply)
		}
		return err
	})
	wantKeys(t, node, []string{"outside"})
	check(t, node.Stop(syscall.SIGTERM))
	if node.NATS != "" || strings.Contains(node.Log(), password) {
		t.Error("the node embeds a server, or logs the password")
	}

	malformed := command(t, "serve", "--http=127.0.0.1:0", "--data", t.TempDir())
	malformed.Env = append(malformed.Env, "TROUPE_NATS="+url+"x")
	if out, err := malformed.CombinedOutput(); err == nil || !strings.Contains(string(out), "invalid: --nats: ") || strings.Contains(string(out), password) {
		t.Errorf("a malformed URL gives %v: %s", err, out)
	}
}
