package processors

import (
	"cmp"
	"hash/fnv"
	"regexp"
	"strconv"
	"time"
)

// Limits on a call.
const (
	// MaxPayload is the most bytes in a command, in a query, and in a command's result.
	MaxPayload = 1 << 20
	// MaxNesting is how deep the arrays and objects of a JSON payload may be.
	MaxNesting = 1000
	// MaxAnswer is the most bytes in a query's result.
	MaxAnswer = 8 << 20
	// MaxKeyLength is the most bytes in an idempotency key.
	MaxKeyLength = 256
	// MaxPrefix is the most bytes in the prefix of a watch.
	MaxPrefix = 4096
	// MaxShards is the most groups that one definition may have.
	MaxShards = 1024
)

// Defaults for a Spec.
const (
	defaultKeyWindow = 10 * time.Minute
	defaultMaxKeys   = 1 << 20
)

// Spec describes a definition. Zero numbers stand for their defaults.
type Spec struct {
	// Name names the group. Names that start with "_" are Troupe's.
	Name string
	// Version starts at 1. Raise it when commands are added or change meaning:
	// a group runs at the highest version that all its members have.
	Version uint32
	// Shards, if above 1, gives the definition that many independent groups,
	// named Name-0, Name-1 and so on. It is fixed when they are first created.
	Shards int
	// KeyWindow is the least time for which an idempotency key is remembered.
	KeyWindow time.Duration
	// MaxKeys is the most idempotency keys that a group remembers at once.
	MaxKeys int
	// WatchHistory is how many bytes of its latest changes a group keeps for watchers.
	// Zero stands for a quarter of the node's SnapshotLogBytes, which makes 16 MiB.
	WatchHistory int
	// These are a [Host]'s, and zero for other processors. Package entity explains them.
	MaxAwake                int
	SleepAfter, GiveUpAfter time.Duration
	// Commands and Queries list the operations by name.
	Commands, Queries map[string]Operation
}

// Operation describes a command or a query.
type Operation struct {
	// Since is the version that a command first appeared in.
	Since uint32
	// Check, if set, vets a payload before it is logged. It must refuse all that
	// would make Apply halt.
	Check func(data []byte) error
	// Canonical, if set, spells equal payloads alike, so that a repeat under an
	// idempotency key is known however it was typed.
	Canonical func(data []byte) ([]byte, error)
	// ForEntity says that a call names an entity, and reaches the [Host] as an [Envelope].
	ForEntity bool
	// Internal keeps a command from all callers but a [Leader].
	Internal bool

	voucher *voucher // nil if even the typed handle's payloads need Check
}

// Describe returns a definition's Spec, checked and with defaults filled in.
func Describe(d Definition) (Spec, error) {
	if d == nil {
		return Spec{}, Invalid.Errorf("the definition is nil")
	}
	s, err := d.Describe()
	if err != nil {
		return Spec{}, err
	}
	s.Version = cmp.Or(s.Version, 1)
	s.Shards = cmp.Or(s.Shards, 1)
	s.KeyWindow = cmp.Or(s.KeyWindow, defaultKeyWindow)
	s.MaxKeys = cmp.Or(s.MaxKeys, defaultMaxKeys)
	s.Commands, s.Queries = withOwnVouchers(d, s.Commands), withOwnVouchers(d, s.Queries)
	return s, s.check()
}

func (s Spec) check() error {
	switch {
	case s.Shards < 1 || s.Shards > MaxShards:
		return Invalid.Errorf("%q has %d shards; it may have 1 to %d", s.Name, s.Shards, MaxShards)
	case s.KeyWindow < 0 || s.MaxKeys < 0 || s.WatchHistory < 0:
		return Invalid.Errorf("%q has a negative key window, key limit or watch history", s.Name)
	}
	if err := cmp.Or(CheckName("group", s.Name), CheckName("group", s.Group(s.Shards-1))); err != nil {
		return err
	}
	for _, operations := range []map[string]Operation{s.Commands, s.Queries} {
		for name, op := range operations {
			if err := CheckName("operation", name); err != nil {
				return err
			}
			if name == DecisionOp || name == WatchOp {
				return Invalid.Errorf("%s has an operation %s, a name that is kept for Troupe", s.Name, name)
			}
			if op.Since > s.Version {
				return Invalid.Errorf("%s.%s dates from version %d, but the definition is at version %d", s.Name, name, op.Since, s.Version)
			}
		}
	}
	return nil
}

// HasEntities reports whether the definition's processors are Hosts.
func (s Spec) HasEntities() bool { return s.MaxAwake > 0 }

// Group is the name of one shard's group.
func (s Spec) Group(shard int) string {
	if s.Shards <= 1 {
		return s.Name
	}
	return s.Name + "-" + strconv.Itoa(shard)
}

// ShardOf is the shard that key belongs to: its 64-bit FNV-1a hash, modulo the
// number of shards. Stored data depends on this never changing.
func (s Spec) ShardOf(key string) int {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(key))
	return int(hash.Sum64() % uint64(max(s.Shards, 1)))
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// CheckName refuses a name that could not stand in a path or a NATS subject.
// kind says what is being named: "group", "node", and so on.
func CheckName(kind, name string) error {
	if !validName.MatchString(name) {
		return Invalid.Errorf("%s name %.80q must be 1 to 64 letters, digits, '_' or '-'", kind, name)
	}
	return nil
}
