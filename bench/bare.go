package main

import "context"

// startBare is the workload with no Raft, disk or network: each client applies its
// own writes to the three states. It shows what every system pays before its own work.
func startBare(string, load) (c cluster, err error) {
	var machines [replicas]*machine
	for i := range machines {
		if machines[i], err = newMachine(); err != nil {
			return c, err
		}
	}
	write := func(_ context.Context, _ int, data []byte) (result []byte, err error) {
		for i := 0; i < replicas && err == nil; i++ {
			machines[i].mu.Lock()
			result, err = machines[i].apply(0, data)
			machines[i].mu.Unlock()
		}
		return result, err
	}
	for node, m := range machines {
		c[node] = tableSchema.encoded(write, func(_ context.Context, _ int, data []byte) ([]byte, error) { return m.query(data) })
	}
	return c, nil
}
