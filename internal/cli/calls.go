package cli

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/internal/httpapi"
	"github.com/troupe/troupe/processors"
)

// call is what write and read have in common.
type call struct {
	Group   string        `arg:"" help:"The group, such as kv, or the type of an entity."`
	Op      string        `arg:"" help:"The operation."`
	Payload string        `arg:"" name:"json" optional:"" help:"The payload, or - to read it from standard input."`
	Entity  string        `env:"-" placeholder:"ID" help:"The entity that the call is for."`
	Timeout time.Duration `placeholder:"DURATION" default:"${call_timeout}" help:"How long the call may take. Default: ${default}"`
}

// Only Timeout has a variable: any other that was left set would change
// the meaning of every later call.

type writeCommand struct {
	Call        call    `embed:""`
	Key         *string `env:"-" help:"An idempotency key. A repeat of the write under it gets the first result."`
	Expect      *uint64 `env:"-" placeholder:"VERSION" help:"Reject the command unless the entity is at this version."`
	Correlation string  `env:"-" placeholder:"ID" help:"An id to store with the events that come of the command."`
}

type readCommand struct {
	Call        call               `embed:""`
	Consistency groups.Consistency `env:"-" placeholder:"LEVEL" help:"linearizable, lease or stale. Default: linearizable"`
}

func (c *writeCommand) Validate() error {
	if c.Key != nil && *c.Key == "" {
		return errors.New("--key is empty, and would protect nothing")
	}
	return nil
}

func (c *writeCommand) Run(ctx context.Context, p Program, client *httpapi.Client) error {
	data, err := c.Call.data(ctx, p.Stdin)
	if err != nil {
		return err
	}
	write := &actors.Write{
		Group: c.Call.Group, Op: c.Call.Op, Data: data, Timeout: c.Call.Timeout,
		Entity: c.Call.Entity, Expected: c.Expect, Correlation: c.Correlation,
	}
	if c.Key != nil {
		write.Key = *c.Key
	}
	result, err := client.Write(ctx, write)
	if err != nil {
		return c.Call.explain(err)
	}
	if err := printResult(p.Stdout, result); err != nil {
		// Any other code would say that it is safe to write again.
		return processors.Unknown.Errorf("the write was applied, but its result could not be printed: %v", err)
	}
	return nil
}

func (c *readCommand) Run(ctx context.Context, p Program, client *httpapi.Client) error {
	data, err := c.Call.data(ctx, p.Stdin)
	if err != nil {
		return err
	}
	result, err := client.Read(ctx, &actors.Read{Group: c.Call.Group, Op: c.Call.Op, Data: data, Entity: c.Call.Entity, Timeout: c.Call.Timeout, Consistency: c.Consistency})
	if err != nil {
		return c.Call.explain(err)
	}
	return printResult(p.Stdout, result)
}

func (c call) data(ctx context.Context, stdin io.Reader) ([]byte, error) {
	if c.Payload != "-" {
		return []byte(c.Payload), nil
	}
	// Windows PowerShell saves UTF-16. Bytes with no byte-order mark pass as they are.
	stdin = transform.NewReader(stdin, unicode.BOMOverride(transform.Nop))
	return interruptibly(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(stdin, processors.MaxPayload+1)) })
}

// explain adds what the node cannot know: that the payload came through a shell,
// which eats quotes. The node judges it first, since a processor may take other bytes.
func (c call) explain(err error) error {
	if !errors.Is(err, processors.Invalid) || c.Payload == "" || c.Payload == "-" || jsontext.Value(c.Payload).IsValid() {
		return err
	}
	return processors.Invalid.Errorf(`%s; write JSON inside single quotes, as in '{"key":"tea"}' or '"tea"', or give - to read it from standard input`,
		processors.AsError(err, processors.Invalid).Message)
}
