package config_test

import (
	"fmt"
	"time"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
)

// The JSON that each way in sends and gets back.
func Example() {
	if _, err := processors.Describe(config.Definition); err != nil {
		panic(err)
	}
	replica, err := config.Definition.New(processors.Replica{})
	if err != nil {
		panic(err)
	}
	show := func(result []byte, err error) {
		if err != nil {
			result = []byte(err.Error())
		}
		fmt.Printf("%s\n", result)
	}
	e := processors.Entry{Time: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)}
	show(replica.Apply(e, "publish", []byte(`{"dataId": "shop.properties", "content": "a=1", "user": "ada"}`)))
	show(replica.Apply(e, "cas", []byte(`{"dataId": "shop.properties", "content": "a=2"}`)))
	show(replica.Apply(e, "delete", []byte(`{"dataId": "shop.properties"}`)))
	show(replica.Apply(e, "rollback", []byte(`{"dataId": "shop.properties", "revision": 1}`)))
	show(replica.Query("get", []byte(`{"dataId": "shop.properties"}`)))
	show(replica.Apply(e, "publish", []byte(`{"dataId": "shop.key", "content": {"base64": "/wA="}}`)))
	show(replica.Query("export", []byte(`{"dataId": "*.key"}`)))
	// Output:
	// {"md5":"3872c9ae3f427af0be0ead09d07ae2cf","revision":1}
	// MD5 mismatch: expected no config at public/DEFAULT_GROUP/shop.properties, and found 3872c9ae3f427af0be0ead09d07ae2cf
	// {"found":true}
	// {"md5":"3872c9ae3f427af0be0ead09d07ae2cf","revision":3}
	// {"found":true,"config":{"namespace":"public","group":"DEFAULT_GROUP","dataId":"shop.properties","content":"a=1","md5":"3872c9ae3f427af0be0ead09d07ae2cf","revision":3,"id":3,"size":3,"action":"created","created":"2030-01-02T03:04:05Z","modified":"2030-01-02T03:04:05Z"}}
	// {"md5":"e0e8bfafbb0689563b2fba789c97b3cc","revision":4}
	// {"documents":[{"namespace":"public","group":"DEFAULT_GROUP","dataId":"shop.key","content":{"base64":"/wA="}}]}
}
