package kv_test

import (
	"fmt"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/kv"
)

// The JSON that each way in sends and gets back.
func Example() {
	replica, err := kv.Definition.New(processors.Replica{})
	if err != nil {
		panic(err)
	}
	show := func(result []byte, err error) {
		if err != nil {
			result = []byte(err.Error())
		}
		fmt.Printf("%s\n", result)
	}
	var e processors.Entry
	show(replica.Apply(e, "put", []byte(`{"key": "tea", "value": 3}`)))
	show(replica.Apply(e, "add", []byte(`{"key": "tea", "delta": 2}`)))
	show(replica.Apply(e, "cas", []byte(`{"key": "tea", "version": 1, "value": 0}`)))
	show(replica.Query("get", []byte(`{"key": "tea"}`)))
	show(replica.Query("list", []byte(`{"prefix": "t"}`)))
	show(replica.Apply(e, "delete", []byte(`{"key": "tea"}`)))
	show(replica.Query("get", []byte(`{"key": "tea"}`)))
	// Output:
	// {"version":1}
	// {"value":5}
	// version mismatch: key "tea" is at version 2, not 1
	// {"found":true,"value":5,"version":2}
	// {"items":[{"key":"tea","value":5,"version":2}],"more":false}
	// {"found":true}
	// {"found":false,"version":0}
}
