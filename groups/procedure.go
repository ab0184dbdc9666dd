package groups

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/processors"
)

// procedure is a rare call that one node makes of another, or of itself.
type procedure[Q, A any] struct {
	name string
	run  func(context.Context, *Engine, Q) (A, error)
}

type procedureReply[A any] struct {
	Answer A                 `json:"answer"`
	Err    *processors.Error `json:"error"`
}

// servedProcedures has every procedure, by name.
var servedProcedures = map[string]func(context.Context, *Engine, []byte) ([]byte, error){}

// maxProcedures is how many a node runs for its peers at once.
const maxProcedures = 256

func defineProcedure[Q, A any](name string, run func(context.Context, *Engine, Q) (A, error)) procedure[Q, A] {
	servedProcedures[name] = func(ctx context.Context, e *Engine, request []byte) ([]byte, error) {
		var question Q
		if err := json.Unmarshal(request, &question); err != nil {
			return nil, err
		}
		answer, err := run(ctx, e, question)
		reply := procedureReply[A]{Answer: answer}
		if err != nil {
			reply.Err = processors.AsError(err, processors.Unavailable)
		}
		return json.Marshal(reply)
	}
	return procedure[Q, A]{name, run}
}

func (p procedure[Q, A]) call(ctx context.Context, e *Engine, node string, question Q) (A, error) {
	if node == e.self.Node {
		return p.run(ctx, e, question)
	}
	var reply procedureReply[A]
	data, err := json.Marshal(question)
	if err == nil {
		data, err = e.transport.Ask(ctx, node, transport.Message{Kind: transport.Procedure, Group: p.name, Body: data})
	}
	if err == nil {
		err = json.Unmarshal(data, &reply)
	}
	if err == nil && reply.Err != nil {
		err = reply.Err
	}
	return reply.Answer, err
}

func (e *Engine) serveProcedure(request transport.Request) {
	serve, known := servedProcedures[request.Group]
	if !known {
		request.Fail(fmt.Errorf("there is no procedure %q", request.Group))
		return
	}
	select {
	case e.procedures <- struct{}{}:
	default:
		request.Fail(errQueueFull)
		return
	}
	go func() {
		defer func() { <-e.procedures }()
		if reply, err := serve(e.ctx, e, request.Body); err != nil {
			request.Fail(err)
		} else {
			request.Reply(reply)
		}
	}()
}
