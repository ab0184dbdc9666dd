// Package naming is a service registry with the model of Nacos' naming, in five
// groups. Package discovery puts them together for a client.
//
// Every group but that of the switches records its changes under keys that start
// with [Service.Prefix]. A command that changes nothing records nothing.
package naming

import (
	"errors"

	"github.com/troupe/troupe/processors"
)

// The names of the groups.
const (
	PersistentGroup = "naming-persistent"
	EphemeralGroup  = "naming-ephemeral"
	ServicesGroup   = "naming-services"
	OverlaysGroup   = "naming-overlays"
	SwitchesGroup   = "naming-switches"
)

var (
	persistent = processors.Define(PersistentGroup, func() *persistentState { return &persistentState{} })
	ephemeral  = processors.Define(EphemeralGroup, func() *ephemeralState { return &ephemeralState{} })
	services   = processors.Define(ServicesGroup, func() *servicesState { return &servicesState{} })
	overlays   = processors.Define(OverlaysGroup, func() *overlaysState { return &overlaysState{} })
	switches   = processors.Define(SwitchesGroup, func() *switchesState { return &switchesState{} })
)

// The definitions of the groups.
var (
	PersistentDefinition processors.Definition = persistent
	EphemeralDefinition  processors.Definition = ephemeral
	ServicesDefinition   processors.Definition = services
	OverlaysDefinition   processors.Definition = overlays
	SwitchesDefinition   processors.Definition = switches

	// Definitions lists all five.
	Definitions = []processors.Definition{persistent, ephemeral, services, overlays, switches}
)

// Persistent instances stay until they are deleted.
var (
	// AddInstance registers an instance, in place of any at its address.
	AddInstance = processors.Command(persistent, "add", (*persistentState).add)
	// ChangeInstance is AddInstance for one that must exist.
	ChangeInstance = processors.Command(persistent, "change", (*persistentState).change)
	// DeleteInstance removes an instance. A missing one is not an error.
	DeleteInstance = processors.Command(persistent, "delete", (*persistentState).delete)
	// SetHealth marks an instance, which must exist, as healthy or not.
	SetHealth = processors.Command(persistent, "set-health", (*persistentState).setHealth)
	// GetPersistent reads one instance.
	GetPersistent = processors.Query(persistent, "get", (*persistentState).get)
	// ListPersistent reads a page of a service's instances.
	ListPersistent = processors.Query(persistent, "list", (*persistentState).list)
	// PersistentServices reads a page of the services that have instances.
	PersistentServices = processors.Query(persistent, "services", (*persistentState).services)
)

// Ephemeral instances last as long as a lease. Several leases may register one
// address: each has its own registration, and that of the youngest lease is shown.
var (
	// Register starts or renews a lease, and binds instances to it.
	Register = processors.Command(ephemeral, "register", (*ephemeralState).register)
	// Deregister removes a lease's own registrations. A missing one is not an error.
	Deregister = processors.Command(ephemeral, "deregister", (*ephemeralState).deregister)
	// Renew gives leases their time to live again.
	Renew = processors.Command(ephemeral, "renew", (*ephemeralState).renew)
	// Revoke ends a lease, or keeps it from starting.
	Revoke = processors.Command(ephemeral, "revoke", (*ephemeralState).revoke)
	// GetEphemeral reads one instance.
	GetEphemeral = processors.Query(ephemeral, "get", (*ephemeralState).get)
	// ListEphemeral reads a page of a service's instances.
	ListEphemeral = processors.Query(ephemeral, "list", (*ephemeralState).list)
	// EphemeralServices reads a page of the services that have instances.
	EphemeralServices = processors.Query(ephemeral, "services", (*ephemeralState).services)
)

// A service's metadata is optional, and independent of its instances.
var (
	// AddService stores a service's metadata. If it has some, only the clusters are
	// taken, each in place of any of its name.
	AddService = processors.Command(services, "add", (*servicesState).add)
	// ChangeService stores a service's metadata. If it has some, its clusters are kept.
	ChangeService = processors.Command(services, "change", (*servicesState).change)
	// DeleteService removes a service's metadata. A missing service is not an error.
	DeleteService = processors.Command(services, "delete", (*servicesState).delete)
	// GetService reads a service's metadata.
	GetService = processors.Query(services, "get", (*servicesState).get)
	// DescribedServices reads a page of the services that have metadata.
	DescribedServices = processors.Query(services, "services", (*servicesState).services)
)

// An overlay is an operator's metadata for an instance. It outlasts registrations.
var (
	// PutOverlay stores an overlay, in place of any at its address.
	PutOverlay = processors.Command(overlays, "put", (*overlaysState).put)
	// DeleteOverlay removes an overlay. A missing one is not an error.
	DeleteOverlay = processors.Command(overlays, "delete", (*overlaysState).delete)
	// GetOverlay reads one overlay.
	GetOverlay = processors.Query(overlays, "get", (*overlaysState).get)
	// ListOverlays reads a page of a service's overlays.
	ListOverlays = processors.Query(overlays, "list", (*overlaysState).list)
)

// The switches are one document.
var (
	// ReplaceSwitches stores it.
	ReplaceSwitches = processors.Command(switches, "replace", (*switchesState).replace)
	// GetSwitches reads it, with defaults filled in.
	GetSwitches = processors.Query(switches, "get", (*switchesState).get)
)

// The reasons for which a command is rejected. A rejected command changes nothing.
var (
	// ErrNoInstance rejects a change to an instance that is not registered.
	ErrNoInstance = errors.New("no such instance")
	// ErrSuperseded rejects a SetHealth whose instance is at another revision.
	ErrSuperseded = errors.New("the instance has been written since")
	// ErrLeaseGone rejects a Register under a lease that has ended. Choose a new id.
	ErrLeaseGone = errors.New("the lease is gone")
	// ErrFull rejects a command that would take the state past a limit.
	ErrFull = errors.New("the registry is full")
)

// Outcome is the result of most commands.
type Outcome struct {
	// Changed says whether the command made a difference that a watcher is told of.
	Changed bool `json:"changed"`
}

// Found is the result of a query for one thing.
type Found[V any] struct {
	Found bool `json:"found"`
	Value V    `json:"value,omitzero"`
}

func found[V any](value V, ok bool) Found[V] { return Found[V]{ok, value} }
