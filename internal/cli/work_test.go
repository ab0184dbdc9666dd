package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors/kv"
)

// serveWith gives work the means to interrupt its own program.
func serveWith(t *testing.T, work func(ctx context.Context, node *troupe.Node, interrupt func()) error) (status int, log string) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var stderr bytes.Buffer
	p := Program{Stdout: io.Discard, Stderr: &stderr, Work: func(ctx context.Context, node *troupe.Node) error { return work(ctx, node, interrupt) }}
	status = p.Run(ctx, []string{"serve", "--http=127.0.0.1:0", "--nats-listen=127.0.0.1:0", "--log-level=warn", "--data", t.TempDir()})
	return status, stderr.String()
}

func TestWorkThatIsToldToStopStillHasItsNode(t *testing.T) {
	lastWrite := errors.New("it was not made")
	status, log := serveWith(t, func(ctx context.Context, node *troupe.Node, interrupt func()) error {
		interrupt()
		<-ctx.Done()
		_, lastWrite = troupe.Write(t.Context(), node, kv.Add, kv.AddRequest{Key: "stops", Delta: 1})
		return ctx.Err()
	})
	if status != 0 || lastWrite != nil {
		t.Errorf("the exit status is %d, and the last write: %v\n%s", status, lastWrite, log)
	}
}

func TestWorkThatFailsEndsTheProgram(t *testing.T) {
	status, log := serveWith(t, func(context.Context, *troupe.Node, func()) error {
		return errors.Join(errors.New("no database"), errors.New("no spare"))
	})
	if status != exitFailure || !strings.HasSuffix(log, "no database; no spare\n") {
		t.Errorf("the exit status is %d:\n%s", status, log)
	}
}

func TestWorkThatIgnoresItsContextIsLeftBehind(t *testing.T) {
	status, log := serveWith(t, func(_ context.Context, _ *troupe.Node, interrupt func()) error {
		interrupt()
		<-t.Context().Done()
		return nil
	})
	if status != 0 || !strings.Contains(log, "has not returned") {
		t.Errorf("the exit status is %d:\n%s", status, log)
	}
}
