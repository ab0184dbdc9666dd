package cli

import (
	"context"

	"github.com/troupe/troupe/processors"
)

// interruptibly reads standard input. Reading a terminal cannot be cancelled, and
// Ctrl-C must still work.
func interruptibly(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case err := <-done:
		if err != nil {
			return nil, processors.Invalid.Errorf("standard input: %v", err)
		}
		return data, nil
	}
}
