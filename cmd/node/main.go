// Command node is the troupe binary. Build it with -o troupe: under its own name
// it would shadow Node.js.
package main

import (
	"github.com/troupe/troupe/cmd/node/app"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
	"github.com/troupe/troupe/processors/locks"
	"github.com/troupe/troupe/processors/naming"
)

func main() {
	app.Main(append([]processors.Definition{config.Definition, locks.Definition}, naming.Definitions...)...)
}
