// Command node is the troupe binary. Build it with -o troupe: under its own name
// it would shadow Node.js.
package main

import "github.com/troupe/troupe/cmd/node/app"

func main() { app.Main() }
