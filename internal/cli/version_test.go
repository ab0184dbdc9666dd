package cli

import (
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
)

func TestVersionTellsTroupeFromTheProgramAroundIt(t *testing.T) {
	const own, shop, pseudo = "github.com/troupe/troupe", "example.com/shop", "v0.1.1-0.20270104120000-0123456789ab"
	checkout := []debug.BuildSetting{{Key: "vcs.revision", Value: "c0ffee"}}
	within := func(dependency debug.Module) debug.BuildInfo {
		return debug.BuildInfo{Main: debug.Module{Path: shop, Version: "v2.0.0"}, Settings: checkout, Deps: []*debug.Module{{Path: own + "-extras"}, &dependency}}
	}
	program := &revision{shop, "v2.0.0", "c0ffee"}
	for _, c := range []struct {
		info    debug.BuildInfo
		troupe  revision
		program *revision
	}{
		{debug.BuildInfo{Main: debug.Module{Path: own, Version: "v0.1.0"}, Settings: checkout}, revision{own, "v0.1.0", "c0ffee"}, nil},
		{debug.BuildInfo{Main: debug.Module{Path: own, Version: pseudo}}, revision{own, pseudo, "0123456789ab"}, nil},
		{within(debug.Module{Path: own, Version: "v0.1.0"}), revision{own, "v0.1.0", ""}, program},
		{within(debug.Module{Path: own, Version: pseudo, Replace: &debug.Module{Path: "../troupe"}}), revision{own, "(devel)", ""}, program},
	} {
		if got := buildOf(&c.info); got.revision != c.troupe || !reflect.DeepEqual(got.Program, c.program) {
			t.Errorf("got %+v within %+v, want %+v within %+v", got.revision, got.Program, c.troupe, c.program)
		}
	}
}

func TestVersionCommand(t *testing.T) {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	if got := run(t, "", "version"); !strings.HasPrefix(got.stdout, "Troupe ") || !strings.HasSuffix(got.stdout, runtime.Version()+", "+platform+"\n") {
		t.Errorf("got %+v", got)
	}
	if got := run(t, "", "version", "--json"); !strings.Contains(got.stdout, `"version":"`) || !strings.HasSuffix(got.stdout, `"platform":"`+platform+"\"}\n") {
		t.Errorf("got %+v", got)
	}
}
