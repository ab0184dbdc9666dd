package discovery

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/troupe/troupe/processors/naming"
)

// Lookup returns a service as a client sees it. An unknown service has no instances.
//
// Unless the view is Stale, it reflects every write that was acknowledged before
// Lookup began. With no quorum it is what this node has applied or, rather than
// an empty view if that is nothing, an unavailable error.
func (d *Discovery) Lookup(ctx context.Context, service naming.Service, filter Filter) (View, error) {
	var (
		persistent, ephemeral []naming.Registration
		overlays              []naming.Overlay
		described             naming.Found[naming.ServiceMetadata]
	)
	r := d.newReading()
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) { persistent, err = readRows(ctx, r, naming.ListPersistent, service); return err })
	reads.Go(func() (err error) { ephemeral, err = readRows(ctx, r, naming.ListEphemeral, service); return err })
	reads.Go(func() (err error) { overlays, err = readRows(ctx, r, naming.ListOverlays, service); return err })
	reads.Go(func() (err error) { described, err = read(ctx, r, naming.GetService, service); return err })
	if err := reads.Wait(); err != nil {
		return View{}, err
	}
	view := View{Service: service.WithDefaults(), Instances: overlaid(append(persistent, ephemeral...), overlays), Stale: r.stale.Load()}
	if described.Found {
		view.Metadata = &described.Value
	}
	return view.Select(filter), nil
}

func overlaid(registrations []naming.Registration, overlays []naming.Overlay) []Instance {
	byAddress := make(map[naming.Address]naming.Overlay, len(overlays))
	for _, overlay := range overlays {
		byAddress[overlay.Address] = overlay
	}
	instances := make([]Instance, len(registrations))
	for i, r := range registrations {
		instances[i] = Instance{byAddress[r.Address].Apply(r.Instance), r.Lease != ""}
	}
	return instances
}

// Catalogue is a list of services.
type Catalogue struct {
	// Services are sorted by namespace, group and name.
	Services []naming.Service
	// Stale is as in a [View].
	Stale bool
}

// Services lists the services that have instances or metadata. It reads as Lookup does.
func (d *Discovery) Services(ctx context.Context, scope naming.Scope) (Catalogue, error) {
	ops := []servicesOp{naming.PersistentServices, naming.EphemeralServices, naming.DescribedServices}
	lists, r := make([][]naming.Service, len(ops)), d.newReading()
	reads, ctx := errgroup.WithContext(ctx)
	for i, op := range ops {
		reads.Go(func() (err error) { lists[i], err = readServices(ctx, r, op, scope); return err })
	}
	if err := reads.Wait(); err != nil {
		return Catalogue{}, err
	}
	all := slices.Concat(lists...)
	slices.SortFunc(all, compareServices)
	return Catalogue{slices.Compact(all), r.stale.Load()}, nil
}

func compareServices(a, b naming.Service) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Name, b.Name))
}
