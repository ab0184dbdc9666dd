package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
	"github.com/troupe/troupe/testenv"
)

// shell runs command lines whose arguments hold no spaces.
func shell(t *testing.T, server string) func(string) outcome {
	return func(line string) outcome { return run(t, "", append(strings.Fields(line), server)...) }
}

func (o outcome) wantMatch(t *testing.T, pattern string) {
	t.Helper()
	if o.status != 0 || !regexp.MustCompile(pattern).MatchString(o.stdout) {
		t.Errorf("got %+v, want %s", o, pattern)
	}
}

func TestMaintenance(t *testing.T) {
	t.Parallel()
	cluster := testenv.Start(t, testenv.Config{Nodes: 4, Definitions: []processors.Definition{kv.Definition}})
	cluster.Settle()
	troupe := shell(t, serveHTTP(t, cluster.Node("n1")))

	troupe("member list").wantMatch(t, `^NODE +ADDRESS +STATE +REACHABLE +VOTING +LEARNING +LEADING\nn1 +\S+ +active +yes`)
	troupe("group members --all --voters=n1,n2,n3").wantMatch(t, `_catalogue +\S+ +n1,n2,n3 .* pinned +no\nkv +\S+ +n1,n2,n3 `)
	troupe("group members kv --voters=n1,n2 --learners=n4").wantMatch(t, `MOVING\nkv +\S+ +n1,n2 +n4 +- +pinned +no\n$`)
	troupe("group transfer --all --to=n2").wantLine(t, "n2 leads every group that it votes in")
	troupe("group transfer kv --to=n1 --json").wantLine(t, "{}")
	troupe("group members kv --json").wantMatch(t, `^\[{"group":"kv","leader":"n1","voters":\["n1","n2"\],"learners":\["n4"\]`)
	troupe("group snapshot kv").wantMatch(t, `^GROUP +NODE +INDEX +ERROR\n(kv +n[124] +[1-9]\d* +-\n){3}$`)
	troupe("group members --all --auto").wantMatch(t, `auto +no\nkv .* auto +no\n$`)

	troupe("member drain n2").wantLine(t, "drained n2")
	troupe("member list").wantMatch(t, `n2 +\S+ +draining +yes +0 `)
	troupe("member activate n2").wantLine(t, "activated n2")
	troupe("group members kv --voters=n1,n2,n4").wantMatch(t, "pinned")
	cluster.Stop("n4")
	troupe("group members kv --voters=n1,n4").wantFailure(t, exitFailure, "rejected: ", "would lose its quorum")
	troupe("group transfer kv --to=n4 --timeout=4s").wantFailure(t, exitUnknown, "unknown: ", "recorded and goes on")
	if o := troupe("group snapshot kv"); o.status != exitFailure || !strings.Contains(o.stdout, "n4") || !strings.Contains(o.stderr, "not every member") {
		t.Errorf("a snapshot without n4 gives %+v", o)
	}
	troupe("member replace n4 n3").wantLine(t, "replaced n4 with n3")
	troupe("member remove n2 n3").wantLine(t, "removed n2,n3")
	troupe("member list --json").wantMatch(t, `^\[{"id":"n1"[^}]*}\]\n$`)
}

func TestAnEmptyArgumentNeverMeansAllOrAuto(t *testing.T) {
	t.Parallel()
	server := startNode(t, 1)
	run(t, "", server, "write", "kv", "put", `{"key":"a","value":1}`).wantLine(t, `{"version":1}`)
	for _, c := range []struct {
		args   []string
		status int
		cause  string
	}{
		{[]string{"snapshot"}, exitUsage, "either a group or --all"},
		{[]string{"snapshot", ""}, exitUsage, "either a group or --all"},
		{[]string{"snapshot", "kv", "--all"}, exitUsage, "either a group or --all"},
		{[]string{"transfer", "", "--to=n1"}, exitUsage, "either a group or --all"},
		{[]string{"members", "", "--auto"}, exitUsage, "either a group or --all"},
		{[]string{"members", "kv", "--voters", ""}, exitFailure, `""`},
		{[]string{"members", "kv", "--voters=n1", "--auto"}, exitFailure, "either voters or auto"},
		{[]string{"members", "kv", "--learners=n1"}, exitFailure, "either voters or auto"},
		{[]string{"members", ".."}, exitFailure, "group name"},
		{[]string{"inspect", ""}, exitFailure, "group name"},
		{[]string{"skip", "", "1"}, exitFailure, "group name"},
	} {
		run(t, "", append([]string{server, "group"}, c.args...)...).wantFailure(t, c.status, "", c.cause)
	}
}

func TestPoisonIsShownAsTextAndSkipped(t *testing.T) {
	t.Parallel()
	type tally struct{ Total int }
	fragile := processors.Define("fragile", func() *tally { return &tally{} })
	processors.Command(fragile, "count", func(s *tally, _ processors.Entry, word string) (int, error) {
		if word != "" {
			panic("cannot count \x1b[2J")
		}
		s.Total++
		return s.Total, nil
	})
	cluster := testenv.Start(t, testenv.Config{Nodes: 1, Definitions: []processors.Definition{fragile}})
	troupe := shell(t, serveHTTP(t, cluster.Node("n1")))
	troupe(`write fragile count ""`).wantLine(t, "1")
	troupe("group skip fragile 1").wantFailure(t, exitFailure, "rejected: ", "does not report failing")
	troupe("write fragile count \"\u009b2J\u202e\" --key=k --timeout=1s").wantFailure(t, exitUnknown, "unknown: ", "fragile")

	halt := regexp.MustCompile(`Halted on n1:\n +index +(\d+)\n +cause +panic: cannot count \\u001b\[2J\n +operation count\n +key +k\n +payload +"\\u009b2J\\u202e"\n$`)
	testenv.Eventually(t, func() error {
		shown := troupe("group inspect fragile").stdout
		found := halt.FindStringSubmatch(shown)
		if found == nil || strings.Contains(shown, "\x1b") {
			return fmt.Errorf("inspect shows %q", shown)
		}
		if o := troupe("group skip fragile " + found[1]); o.status != 0 {
			return errors.New(o.stderr)
		}
		return nil
	})
	troupe(`write fragile count "" --timeout=25s`).wantLine(t, "2")
}
