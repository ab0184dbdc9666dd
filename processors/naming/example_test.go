package naming_test

import (
	"fmt"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
)

// The JSON that each way in sends and gets back.
func Example() {
	replica, err := naming.PersistentDefinition.New(processors.Replica{})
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
	show(replica.Apply(e, "add", []byte(`{"service": {"name": "pay"}, "instance": {"ip": "::1", "port": 80, "weight": 1, "enabled": true}}`)))
	show(replica.Apply(e, "set-health", []byte(`{"service": {"name": "pay"}, "address": {"ip": "::1", "port": 81}, "healthy": true}`)))
	show(replica.Query("list", []byte(`{"service": {"name": "pay"}}`)))
	// Output:
	// {"changed":true}
	// no such instance: public/DEFAULT_GROUP/pay/DEFAULT/::1/81
	// {"items":[{"ip":"::1","port":80,"cluster":"DEFAULT","weight":1,"healthy":false,"enabled":true,"revision":1}],"count":1}
}

func ExampleServiceOf() {
	prefix := naming.Service{Name: "pay/v2"}.Prefix()
	service, _ := naming.ServiceOf(prefix + "DEFAULT/::1/80/")
	fmt.Println(prefix, service.Name)
	// Output: public/DEFAULT_GROUP/pay%2Fv2/ pay/v2
}
