package kv_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
)

func TestATransactionHappensWholeOrNotAtAll(t *testing.T) {
	r := start(t)
	r.put("from", "10")
	r.put("text", `"`+strings.Repeat("x", processors.MaxPayload/2)+`"`)
	move := []kv.Step{
		{Add: &kv.AddRequest{Key: "from", Delta: -3}}, {Add: &kv.AddRequest{Key: "to", Delta: 3}},
		{Put: &kv.PutRequest{Key: "note", Value: []byte("1")}}, {Get: &kv.GetRequest{Key: "note"}}, {Delete: &kv.DeleteRequest{Key: "note"}},
	}
	before, text := read(r, kv.List, kv.ListRequest{}), kv.Step{Get: &kv.GetRequest{Key: "text"}}
	for want, request := range map[error]kv.TxnRequest{
		kv.ErrVersionMismatch: {If: []kv.Condition{{Key: "from", Version: 1}, {Key: "text"}}, Then: move},
		kv.ErrNotInteger:      {Then: append(move, kv.Step{Add: &kv.AddRequest{Key: "text"}})},
		kv.ErrResultTooLarge:  {Then: append(move, text, text)},
		processors.Invalid:    {Then: append(move, kv.Step{Get: text.Get, Delete: &kv.DeleteRequest{Key: "from"}})},
	} {
		if _, err := write(r, kv.Txn, request); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		equal(t, read(r, kv.List, kv.ListRequest{}), before)
		equal(t, len(r.watched), 2)
	}
	result, err := write(r, kv.Txn, kv.TxnRequest{If: []kv.Condition{{Key: "from", Version: 1}, {Key: "to"}}, Then: move})
	check(t, err)
	equal(t, result.Results, []kv.GetResult{
		{Found: true, Value: []byte("7"), Version: 3}, {Found: true, Value: []byte("3"), Version: 4},
		{Found: true, Version: 5}, {Found: true, Value: []byte("1"), Version: 5}, {},
	})
	equal(t, r.watched["from"]+" "+r.watched["to"]+" "+r.watched["note"], "7 3 ")
}
