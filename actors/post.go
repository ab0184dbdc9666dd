package actors

import (
	"context"

	"github.com/troupe/troupe/groups"
	"github.com/troupe/troupe/processors"
)

// postOffice is the processors.Leader of one term.
type postOffice struct {
	runtime *Runtime
	groups.Tenure
}

// Post implements processors.Leader.
func (p postOffice) Post(ctx context.Context, letters []processors.Letter) []error {
	calls, errs := make([]*call, len(letters)), make([]error, len(letters))
	for i, letter := range letters {
		calls[i] = newOwnCall()
		w := &Write{Group: letter.To, Entity: letter.Entity, Op: letter.Op}
		errs[i] = p.runtime.admitWrite(ctx, w, processors.Payload{Data: letter.Data}, calls[i])
	}
	for i, c := range calls {
		if errs[i] == nil {
			_, errs[i] = c.wait(ctx)
		}
	}
	return errs
}
