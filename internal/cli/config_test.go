package cli

import (
	"encoding/binary"
	"maps"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/troupe/troupe"
)

func parseServe(flags ...string) (serveCommand, error) {
	var line commandLine
	_, err := Program{}.parser(&line).Parse(append([]string{"serve"}, flags...))
	return line.Serve, err
}

func mustParse(t *testing.T, yaml string, flags ...string) serveCommand {
	t.Helper()
	c, err := parseServe(append(flags, "--config", writeFile(t, "troupe.yaml", yaml))...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestDefaultsAreOneNodeOnLoopback(t *testing.T) {
	for _, empty := range []string{"", "# nothing yet\n", "---\n"} {
		c := mustParse(t, empty)
		dir, _ := filepath.Abs("troupe-data")
		if c.Data != dir || c.HTTP != "127.0.0.1:7470" || c.NATSListen != "127.0.0.1:4222" || c.NATS != "" || len(c.Peers) > 0 || c.Insecure {
			t.Errorf("%q gives %+v", empty, c)
		}
	}
}

func TestEverySettingReachesTheNode(t *testing.T) {
	got := new(mustParse(t, `
id: 7
cluster: shop
data: /var/lib/troupe
peers: 7=a:1
listen: ":1"
join: b:2
learner: true
replication: 5
advertise: c:3
audit-interval: 5m
insecure: true
election-timeout: 1s
call-timeout: 2s
stall-timeout: 3s
snapshot-interval: 4m
snapshot-log-bytes: 1_000
loose-readiness: yes
`)).nodeConfig(nil)
	want := troupe.Config{
		ID: "7", Cluster: "shop", Dir: "/var/lib/troupe", Peers: map[string]string{"7": "a:1"}, Listen: ":1", Insecure: true,
		Join: "b:2", Learner: true, Replication: 5, Advertise: "c:3", AuditInterval: 5 * time.Minute,
		ElectionTimeout: time.Second, CallTimeout: 2 * time.Second, StallTimeout: 3 * time.Second,
		SnapshotInterval: 4 * time.Minute, SnapshotLogBytes: 1000, LooseReadiness: true,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	t.Setenv("TROUPE_CONFIG", writeFile(t, "troupe.yaml", "id: file\ncluster: file\nnats: file\npeers: {file: 'a:1'}\ninsecure: true"))
	t.Setenv("TROUPE_ID", "variable")
	t.Setenv("TROUPE_CLUSTER", "variable")
	t.Setenv("TROUPE_PEERS", "variable=a:1")
	t.Setenv("TROUPE_INSECURE", "false")
	c, err := parseServe("--id=flag", "--peers=n1=a:1", "--peers=n2=b:2")
	if err != nil || c.ID != "flag" || c.Cluster != "variable" || c.NATS != "file" || c.Insecure || !maps.Equal(c.Peers, peers{"n1": "a:1", "n2": "b:2"}) {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestFormsOfTheSameFile(t *testing.T) {
	const clean = "id: n1\npeers:\n  n1: a:1\n  n2: '[::1]:2'\n"
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\uFEFF"+clean)))
	for name, text := range map[string]string{
		"map":           clean,
		"list":          "id: n1\npeers:\n  - n1=a:1\n  - n2=[::1]:2\n",
		"list of maps":  "id: n1\npeers:\n  - n1: a:1\n  - n2: '[::1]:2'\n",
		"string":        "id: n1\npeers: n1=a:1, n2=[::1]:2,\n",
		"alias":         "id: &me n1\npeers: {*me : 'a:1', n2: '[::1]:2'}\n",
		"two documents": "---\nid: n1\n---\npeers: n1=a:1,n2=[::1]:2\n---\n",
		"BOM and CRLF":  "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":        string(wide),
	} {
		if c := mustParse(t, text); c.ID != "n1" || !maps.Equal(c.Peers, peers{"n1": "a:1", "n2": "[::1]:2"}) {
			t.Errorf("%s gives id %q and peers %v", name, c.ID, c.Peers)
		}
	}
}

func TestAFaultInTheFileIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"id: n1\ncolour: red":                   `:2: unknown key "colour"`,
		"Nats_Listen: a:1":                      `:1: unknown key "Nats_Listen"; did you mean "nats-listen"?`,
		"config: other.yaml":                    `:1: unknown key "config"`,
		"id: n1\n\nid: n2":                      ":3: id is given twice; it is also on line 1",
		"id: n1\n---\nid: n2":                   ":3: id is given twice",
		"peers:\n  n1: a:1\n  n1: b:2":          `:3: peers: peer "n1" is given twice`,
		"peers:\n  - n1=a:1\n  - b:2":           `:3: peers: "b:2" is not ID=HOST:PORT`,
		"peers:\n  n1: {host: a}":               `:2: peers: "n1=" is not ID=HOST:PORT`,
		"id: [n1]":                              ":1: id takes a single value",
		"data:\nid: n1":                         ":1: data has no value",
		"http: 8080":                            `:1: http: "8080" is not HOST:PORT`,
		"insecure: perhaps":                     ":1: insecure: bool value must be",
		"election-timeout: 500":                 ":1: election-timeout: expected duration",
		"snapshot-log-bytes: 1.5":               ":1: snapshot-log-bytes: expected a valid 64 bit int",
		"log-level: loud":                       `:1: log-level: "loud" is not debug`,
		"log-format: xml":                       `:1: log-format: "xml" is not text or json`,
		"id=n1":                                 `:1: settings must be lines of the form "key: value"`,
		"id: n1\ncluster: c\npeers:\n\tn1: a:1": ": line 4: ",
	} {
		// The flag shows that a value is checked even if it would not be used.
		_, err := parseServe("--id=n9", "--config", writeFile(t, "troupe.yaml", text))
		if err == nil || !strings.Contains(err.Error(), "troupe.yaml"+want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
