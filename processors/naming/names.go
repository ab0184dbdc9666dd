package naming

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
	"unicode"
)

// What an empty name stands for.
const (
	DefaultNamespace = "public"
	DefaultGroup     = "DEFAULT_GROUP"
	DefaultCluster   = "DEFAULT"
)

// Service names a service. Only Name is required.
type Service struct {
	Namespace string `json:"namespace,omitzero"`
	Group     string `json:"group,omitzero"`
	Name      string `json:"name"`
}

// Validate requires a name, and holds each part to its limit.
func (s Service) Validate() error {
	return cmp.Or(checkScope(s.Namespace, s.Group), checkRequired("name", s.Name, MaxName))
}

func checkScope(namespace, group string) error {
	return cmp.Or(checkLength("namespace", namespace, MaxNamespace), checkLength("group", group, MaxGroup))
}

// WithDefaults fills in the namespace and the group. Results always have them.
func (s Service) WithDefaults() Service {
	return Service{cmp.Or(s.Namespace, DefaultNamespace), cmp.Or(s.Group, DefaultGroup), s.Name}
}

// Prefix is "namespace/group/name/", with each part's '%' and '/' escaped as in a
// URL. All the service's watch keys start with it, and no other's do.
func (s Service) Prefix() string {
	s = s.WithDefaults()
	return path(s.Namespace, s.Group, s.Name)
}

func (s Service) String() string { return strings.TrimSuffix(s.Prefix(), "/") }

// ServiceOf returns the service that a watch key belongs to, if any.
func ServiceOf(key string) (_ Service, ok bool) {
	parts := strings.SplitN(key, "/", 4)
	if len(parts) < 4 {
		return Service{}, false
	}
	return Service{unescaper.Replace(parts[0]), unescaper.Replace(parts[1]), unescaper.Replace(parts[2])}, true
}

// Address tells an instance from the others of its service.
type Address struct {
	// IP is an IP address or a host name.
	IP      string `json:"ip"`
	Port    int    `json:"port"`
	Cluster string `json:"cluster,omitzero"`
}

// Validate requires an IP, and holds each part to its limit.
func (a Address) Validate() error {
	if strings.ContainsFunc(a.IP, func(r rune) bool { return r == ' ' || unicode.IsControl(r) }) {
		return fmt.Errorf(`field "ip" is %.80q; it must have no spaces or control characters`, a.IP)
	}
	return cmp.Or(checkRequired("ip", a.IP, MaxIP), checkRange("port", a.Port, 0, math.MaxUint16), checkLength("cluster", a.Cluster, MaxCluster))
}

// WithDefaults fills in the cluster. Results always have it.
func (a Address) WithDefaults() Address {
	a.Cluster = cmp.Or(a.Cluster, DefaultCluster)
	return a
}

// HostPort is the address as package net takes it.
func (a Address) HostPort() string {
	return net.JoinHostPort(strings.Trim(a.IP, "[]"), strconv.Itoa(a.Port))
}

// InstanceName names an instance.
type InstanceName struct {
	Service Service `json:"service"`
	Address Address `json:"address"`
}

// Validate checks both parts.
func (n InstanceName) Validate() error { return cmp.Or(n.Service.Validate(), n.Address.Validate()) }

// Key is the instance's watch key: its service's prefix, then "cluster/ip/port/".
func (n InstanceName) Key() string {
	a := n.Address.WithDefaults()
	return n.Service.Prefix() + path(a.Cluster, a.IP, strconv.Itoa(a.Port))
}

func (n InstanceName) String() string { return strings.TrimSuffix(n.Key(), "/") }

var (
	escaper   = strings.NewReplacer("%", "%25", "/", "%2F")
	unescaper = strings.NewReplacer("%25", "%", "%2F", "/")
)

// path ends every part with a slash, so that a path is a prefix only of those below it.
func path(parts ...string) string {
	var b strings.Builder
	for _, part := range parts {
		b.WriteString(escaper.Replace(part))
		b.WriteByte('/')
	}
	return b.String()
}

// prefixOf returns the Prefix of the service that an instance's key belongs to.
func prefixOf(key string) string {
	below := strings.SplitN(key, "/", 4)[3]
	return key[:len(key)-len(below)]
}
