package cli

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"runtime"
	"runtime/debug"

	"github.com/troupe/troupe"
)

type versionCommand struct{}

// build is what a binary was made from.
type build struct {
	revision
	Go       string `json:"go"`
	Platform string `json:"platform"`
	// Program is the main module, if that is not Troupe.
	Program *revision `json:"program,omitzero"`
}

type revision struct {
	Module  string `json:"module"`
	Version string `json:"version"`
	Commit  string `json:"commit,omitzero"`
}

func (versionCommand) Run(p Program, g *globals) error {
	info, _ := debug.ReadBuildInfo()
	b := buildOf(cmp.Or(info, new(debug.BuildInfo)))
	if g.JSON {
		return printJSON(p.Stdout, b)
	}
	if b.Program != nil {
		fmt.Fprintf(p.Stdout, "%s %s\n", printable(p.Name), b.Program.describe())
	}
	_, err := fmt.Fprintf(p.Stdout, "Troupe %s, %s, %s\n", b.describe(), b.Go, b.Platform)
	return err
}

func buildOf(info *debug.BuildInfo) build {
	main := revisionOf(&info.Main)
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			main.Commit = setting.Value
		}
	}
	b := build{revision: main, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	for _, module := range info.Deps {
		if module.Path == reflect.TypeFor[troupe.Node]().PkgPath() {
			b.revision, b.Program = revisionOf(module), &main
		}
	}
	return b
}

// pseudoVersion is that of an untagged commit. A module from a proxy has no other record of its commit.
var pseudoVersion = regexp.MustCompile(`[-.]\d{14}-([0-9a-f]{12})`)

func revisionOf(module *debug.Module) revision {
	r := revision{Module: module.Path, Version: cmp.Or(cmp.Or(module.Replace, module).Version, "(devel)")}
	if match := pseudoVersion.FindStringSubmatch(r.Version); match != nil {
		r.Commit = match[1]
	}
	return r
}

func (r revision) describe() string {
	if r.Commit == "" {
		return r.Version
	}
	return fmt.Sprintf("%s, commit %.12s", r.Version, r.Commit)
}
