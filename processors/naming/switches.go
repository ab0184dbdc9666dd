package naming

import (
	"cmp"
	"reflect"
	"time"

	"github.com/troupe/troupe/processors"
)

// SwitchesKey is the watch key of the switches.
const SwitchesKey = "switches"

// Defaults for Switches.
const (
	DefaultCheckInterval = 5 * time.Second
	DefaultCheckTimeout  = 3 * time.Second
	DefaultCheckTimes    = 3
)

// Switches are an operator's settings. Zero numbers stand for their defaults.
type Switches struct {
	// ChecksOff stops all health checks. Instances keep the health that they have.
	ChecksOff bool `json:"checksOff,omitzero"`
	// CheckInterval is the time between checks of an instance, from 10 ms to an hour.
	CheckInterval time.Duration `json:"checkInterval,omitzero"`
	// CheckTimeout is how long a check may take, from 10 ms to a minute.
	CheckTimeout time.Duration `json:"checkTimeout,omitzero"`
	// CheckTimes is how many results in a row change an instance's health, up to 100.
	CheckTimes int `json:"checkTimes,omitzero"`
	// Extra holds settings that mean nothing to this package.
	Extra map[string]string `json:"extra,omitzero"`
}

// Validate holds each field to its limit.
func (s Switches) Validate() error {
	return cmp.Or(
		checkOptional("checkInterval", s.CheckInterval, 10*time.Millisecond, time.Hour),
		checkOptional("checkTimeout", s.CheckTimeout, 10*time.Millisecond, time.Minute),
		checkOptional("checkTimes", s.CheckTimes, 1, 100), checkMap("extra", s.Extra))
}

func (s Switches) normal() Switches {
	s.CheckInterval = cmp.Or(s.CheckInterval, DefaultCheckInterval)
	s.CheckTimeout = cmp.Or(s.CheckTimeout, DefaultCheckTimeout)
	s.CheckTimes = cmp.Or(s.CheckTimes, DefaultCheckTimes)
	s.Extra = nilIfEmpty(s.Extra)
	return s
}

type switchesState struct {
	Switches Switches `json:"switches"`
}

func (s *switchesState) replace(e processors.Entry, next Switches) (Outcome, error) {
	if next = next.normal(); reflect.DeepEqual(next, s.Switches.normal()) {
		return Outcome{}, nil
	}
	s.Switches = next
	processors.Record(e, SwitchesKey, next)
	return Outcome{Changed: true}, nil
}

func (s *switchesState) get(struct{}) (Switches, error) { return s.Switches.normal(), nil }
