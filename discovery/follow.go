package discovery

import (
	"context"
	"crypto/sha256"
	"iter"
	"time"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
)

// relookPause is the time between lookups while they fail or are stale.
const relookPause = time.Second

// Follow yields a service's view now, and again whenever it is different, until ctx
// ends. A slow caller skips to the latest. It rides out lost quorums, and follows
// a stale view with a fresh one when it can. An error is the last thing that it yields.
func (d *Discovery) Follow(ctx context.Context, service naming.Service, filter Filter) iter.Seq2[View, error] {
	return func(yield func(View, error) bool) {
		if err := d.follow(ctx, service, filter, func(v View) bool { return yield(v, nil) }); err != nil && ctx.Err() == nil {
			yield(View{}, err)
		}
	}
}

func (d *Discovery) follow(ctx context.Context, service naming.Service, filter Filter, yield func(View) bool) error {
	s := d.Subscribe()
	defer s.Close()
	if err := s.Add(service); err != nil {
		return err
	}
	var last digest
	for {
		view, err := d.Lookup(ctx, service, filter)
		switch {
		case err == nil:
			if last.update(view) && !yield(view) {
				return nil
			}
		case !isPassing(err):
			return err
		}
		if err != nil || view.Stale {
			s.Doubt(service)
		}
		if _, err := s.Next(ctx); err != nil {
			return err
		}
	}
}

// digest stands for a view, which its caller is then free to change.
type digest [sha256.Size]byte

func (d *digest) update(v View) (changed bool) {
	encoded, _ := processors.Marshal(v) // All of it came as JSON.
	old := *d
	*d = sha256.Sum256(encoded)
	return *d != old
}
