package bridge

import (
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/troupe/troupe/internal/fuzztest"
	"github.com/troupe/troupe/processors"
)

func FuzzRequest(f *testing.F) {
	f.Add("troupe.c.write.kv.put", "idempotency-key: k\r\nTroupe-Timeout: 1.5s\r\nTrace: x")
	f.Add("troupe.c.read.kv.get", "Troupe-Consistency: stale\r\nTroupe-Deadline: 2030-01-02T15:04:05.5+01:00")
	f.Add("troupe.c.meta", "")
	f.Fuzz(func(t *testing.T, subject, headers string) {
		defer fuzztest.Bounded(t, len(subject)+len(headers))()
		header, _ := nats.DecodeHeadersMsg([]byte("NATS/1.0\r\n" + headers + "\r\n\r\n"))
		for _, v := range []verb{write, read, meta} {
			r, err := parseRequest("c", v, &nats.Msg{Subject: subject, Header: header})
			if err != nil {
				// The refusal must reach the caller.
				if _, got := Result(failureReply("inbox", processors.AsError(err, processors.Unknown))); !errors.Is(got, processors.Invalid) || strings.Contains(got.Error(), "reply is malformed") {
					t.Fatalf("%v came back as %v", err, got)
				}
				continue
			}
			if v != meta && !strings.HasSuffix(subject, "."+r.group+"."+r.op) || r.timeout < 0 || v != read && r.consistency != "" {
				t.Fatalf("a %s request was accepted as %+v", v, r)
			}
			for name, values := range header {
				if strings.EqualFold(name, KeyHeader) && len(name) == len(KeyHeader) && (v != write || len(values) != 1 || r.key != strings.TrimSpace(values[0])) {
					t.Fatalf("the keys %q of a %s request became %q", values, v, r.key)
				}
			}
		}
	})
}

// FuzzURL requires that a password, whatever it holds, is never quoted.
func FuzzURL(f *testing.F) {
	f.Add("nats://user:", "@localhost:4222, tls://[::1]")
	f.Add("user:", "/#@host:0")
	f.Fuzz(func(t *testing.T, before, after string) {
		const password = "hunter2"
		defer fuzztest.Bounded(t, len(before)+len(after))()
		for server := range strings.SplitSeq(before+password+after, ",") {
			if err := checkURL(server); err != nil && strings.Contains(err.Error(), password) {
				t.Fatal(err)
			}
		}
	})
}
