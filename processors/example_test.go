package processors_test

import (
	"errors"
	"fmt"

	"github.com/troupe/troupe/processors"
)

type Stock struct{ Left map[string]int }

type Take struct {
	SKU   string `json:"sku"`
	Count int    `json:"count"`
}

func (t Take) Validate() error {
	if t.Count < 1 {
		return errors.New("count must be at least 1")
	}
	return nil
}

var ErrSoldOut = errors.New("sold out")

var (
	stock = processors.Define("stock", func() *Stock { return &Stock{Left: map[string]int{"tea": 3}} })

	take = processors.Command(stock, "take", func(s *Stock, _ processors.Entry, t Take) (int, error) {
		if s.Left[t.SKU] < t.Count {
			return 0, fmt.Errorf("%s: %w", t.SKU, ErrSoldOut)
		}
		s.Left[t.SKU] -= t.Count
		return s.Left[t.SKU], nil
	})
)

// A processor runs without a cluster, which is the quickest way to test it.
func Example() {
	replica, err := stock.New(processors.Replica{})
	if err != nil {
		panic(err)
	}
	data, _ := take.Encode(Take{SKU: "tea", Count: 2})

	result, _ := replica.Apply(processors.Entry{Index: 1}, take.Name(), data)
	fmt.Println(take.Decode(result))

	_, err = replica.Apply(processors.Entry{Index: 2}, take.Name(), data)
	fmt.Println(err, errors.Is(err, ErrSoldOut))
	// Output:
	// 1 <nil>
	// tea: sold out true
}

func ExampleOperation() {
	spec, _ := processors.Describe(stock)
	check := spec.Commands["take"].Check
	fmt.Println(check([]byte(`{"sku": "tea", "amount": 2}`)))
	fmt.Println(check([]byte(`{"sku": "tea", "count": "2"}`)))
	fmt.Println(check([]byte(`{"sku": "tea"}`)))
	// Output:
	// invalid: unknown field "amount"; the fields are sku, count
	// invalid: field "count" must be an integer, not a string
	// invalid: count must be at least 1
}

func ExampleDescribe() {
	type Bank struct{ balances map[string]int64 }
	_, err := processors.Describe(processors.Define("bank", func() *Bank { return &Bank{balances: map[string]int64{}} }))
	fmt.Println(err)
	// Output:
	// invalid: definition "bank": the default snapshot cannot hold Bank.balances: the field is unexported
}
