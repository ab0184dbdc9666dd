package nacosapi

import (
	"context"
	"fmt"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/naming"
	"github.com/troupe/troupe/security"
)

func readNothing(*form) nothing { return nothing{} }

type switches struct {
	ChecksOn     bool  `json:"healthCheckEnabled"`
	CheckTimes   int   `json:"checkTimes"`
	BeatInterval int64 `json:"clientBeatInterval"`
	CacheMillis  int64 `json:"defaultCacheMillis"`
}

func (a *api) getSwitches(ctx context.Context, _ nothing) (switches, error) {
	s, err := troupe.Read(ctx, a.node, naming.GetSwitches, struct{}{})
	return switches{!s.ChecksOff, s.CheckTimes, defaultBeatInterval.Milliseconds(), pollInterval.Milliseconds()}, err
}

func readSwitch(f *form) (set func(*naming.Switches)) {
	if f.require("value"); f.flag("debug", false) {
		f.fail(unsupported("a switch for one node", "leave out debug"))
	}
	switch entry := f.required("entry"); entry {
	case "healthCheckEnabled":
		on := f.flag("value", true)
		return func(s *naming.Switches) { s.ChecksOff = !on }
	case "healthCheckTimes", "checkTimes":
		times := f.count("value")
		if times == 0 { // To naming, that would mean the default.
			f.fail(processors.Invalid.Errorf("%s starts at 1", entry))
		}
		return func(s *naming.Switches) { s.CheckTimes = times }
	default:
		f.fail(unsupported(fmt.Sprintf("the switch %.80q", entry), "there are healthCheckEnabled and healthCheckTimes"))
		return nil
	}
}

func (a *api) setSwitch(ctx context.Context, set func(*naming.Switches)) (string, error) {
	s, err := troupe.Read(ctx, a.node, naming.GetSwitches, struct{}{})
	if err == nil {
		set(&s)
		_, err = troupe.Write(ctx, a.node, naming.ReplaceSwitches, s)
	}
	return ok(err)
}

type serverStatus struct {
	Status string `json:"status"`
}

func readMetrics(f *form) nothing {
	if !f.flag("onlyStatus", true) {
		f.fail(unsupported("a report of counts", "see /metrics on the port of --http"))
	}
	return nothing{}
}

func (a *api) status(context.Context, nothing) (serverStatus, error) {
	status := "DOWN"
	if a.node.Ready() == nil {
		status = "UP"
	}
	return serverStatus{status}, nil
}

func readOwnPass(f *form) pass { return f.pass }

func (a *api) readiness(_ context.Context, p pass) (string, error) {
	err := a.node.Ready()
	if _, refused := a.authorize(p, security.Read); err != nil && refused != nil {
		err = processors.Unavailable.Errorf("the node is not ready; ask with a token to learn why")
	}
	return "OK", err
}

func liveness(context.Context, nothing) (string, error) { return "OK", nil }
