package config_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/troupe/troupe/internal/workloads"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
	"github.com/troupe/troupe/testenv"
)

func TestReplicasAgree(t *testing.T) { testenv.CheckProcessor(t, workloads.Config, 1, 2) }

func TestTheWorkloadUsesEveryOperation(t *testing.T) {
	r, random, succeeded := start(t), rand.New(rand.NewPCG(1, 0)), map[string]bool{}
	for range 300 {
		var err error
		call := workloads.Config.Next(random)
		if call.IsQuery {
			_, err = r.Query(call.Op, call.Data)
		} else if err = r.spec.Commands[call.Op].Check(call.Data); err == nil {
			_, err = r.Apply(r.entry, call.Op, call.Data)
		}
		if errors.Is(err, processors.Invalid) {
			t.Fatalf("%s %s: %v", call.Op, call.Data, err)
		} else if err == nil {
			succeeded[call.Op] = true
		}
	}
	same(t, len(succeeded), len(r.spec.Commands)+len(r.spec.Queries))
}

func TestContentIsKeptByteForByte(t *testing.T) {
	r := start(t)
	for typed, want := range map[string]config.Content{
		`"\uFEFFa=1 \r\n\u0000"`: "\uFEFFa=1 \r\n\x00",
		`" "`:                    " ",
		`"YT0x"`:                 "YT0x",
		`"null"`:                 "null",
		`{"base64": "YT0x"}`:     "a=1",
		`{"base64": "yczr/w=="}`: "\xc9\xcc\xeb\xff",
	} {
		if _, err := r.Apply(r.entry, "publish", fmt.Appendf(nil, `{"dataId": "a", "content": %s}`, typed)); err != nil {
			t.Fatal(err)
		}
		same(t, read(r, config.Get, config.Key{DataID: "a"}).Config.Content, want)
	}
}

func TestWatchKeysAreUnambiguous(t *testing.T) {
	name := rapid.StringMatching(`(%|/|2F|25|a|é){1,5}`)
	rapid.Check(t, func(t *rapid.T) {
		want := config.Key{Namespace: name.Draw(t, "namespace"), Group: name.Draw(t, "group"), DataID: name.Draw(t, "dataId")}
		got, err := config.ParseWatchKey(config.WatchKey(want))
		same(t, err, nil)
		same(t, got, want)
	})
	same(t, config.WatchKey(config.Key{Group: "a/b"}), "public/a%2Fb/")
	for _, text := range []string{"", "a/b", "a/b/", "/b/c", "a/b/c/d", "a/b/%41", "a/b/*"} {
		if key, err := config.ParseWatchKey(text); err == nil {
			t.Errorf("%q gave %+v", text, key)
		}
	}
}

func TestBadPayloadsAreInvalid(t *testing.T) {
	spec := start(t).spec
	long := func(field string, length int) string {
		return fmt.Sprintf(`{"dataId":"a","content":"a",%q:%q}`, field, strings.Repeat("é", length))
	}
	for _, c := range []struct{ op, payload, text string }{
		{"publish", `{"content":"a"}`, `field "dataId" is required`},
		{"publish", `{"dataId":"a"}`, `field "content" is required`},
		{"publish", `{"dataId":"a","content":null}`, `content`},
		{"publish", `{"dataId":"a","content":1}`, `must be a string, or {"base64"`},
		{"publish", `{"dataId":"a","content":{"port":80}}`, `port`},
		{"publish", `{"dataId":"a","content":{"base64":"?"}}`, `base64`},
		{"publish", "{\"dataId\":\"a\",\"content\":\"\xff\"}", `UTF-8`},
		{"publish", `{"dataId":"a","content":"\ud800"}`, `surrogate`},
		{"publish", `{"dataId":"a","content":"` + strings.Repeat("a", config.MaxContent+1) + `"}`, `737281 bytes; the limit is 737280`},
		{"publish", `{"dataId":"a","content":"a","md5":"b"}`, `md5`},
		{"publish", `{"dataId":"a","content":"a","tags":["a,b"]}`, `a comma separates tags`},
		{"publish", `{"dataId":"a","content":"a","tags":[` + strings.Repeat(`"a",`, config.MaxTags) + `"a"]}`, `17 tags; the limit is 16`},
		{"publish", long("namespace", config.MaxNamespace+1), `"namespace" has 129 characters`},
		{"publish", long("group", config.MaxGroup+1), `"group" has 129 characters`},
		{"publish", long("description", config.MaxDescription+1), `"description" has 1025 characters`},
		{"cas", long("user", config.MaxLabel+1), `"user" has 129 characters`},
		{"delete", `{"dataId":"a*"}`, `* is kept for searches`},
		{"rollback", `{"dataId":"a"}`, `field "revision" is required`},
		{"import", `{}`, `it must have 1 to 1000`},
		{"import", `{"policy":"ABORT"}`, `abort, skip or overwrite`},
		{"import", `{"documents":[{"dataId":"a"}]}`, `documents[0]: field "content"`},
		{"import", `{"documents":[{"dataId":"a","content":"1"},{"namespace":"public","dataId":"a","content":"2"}]}`, `documents[1]: public/DEFAULT_GROUP/a is given twice`},
		{"get", `{"dataId":"a\n"}`, `control character`},
		{"history", `{"dataId":"a","group":" "}`, `nothing but spaces`},
		{"revision", `{"revision":1}`, `field "dataId" is required`},
		{"previous", `{}`, `field "dataId" is required`},
		{"md5s", `{"keys":[{"dataId":"a"},{}]}`, `keys[1]: field "dataId"`},
		{"search", `{"limit":10001}`, `it must be 1 to 10000`},
		{"search", `{"page":-1}`, `pages start at 1`},
		{"search", `{"page":1,"after":"a/b/c"}`, `either "page" or "after"`},
		{"search", long("app", config.MaxPattern+1), `"app" has 1025 characters`},
		{"export", `{"after":"c"}`, `must be the "next" of a page`},
	} {
		op, isCommand := spec.Commands[c.op]
		if !isCommand {
			op = spec.Queries[c.op]
		}
		if err := op.Check([]byte(c.payload)); !errors.Is(err, processors.Invalid) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("%s %.80s: got %v, want %s", c.op, c.payload, err, c.text)
		}
	}
}
