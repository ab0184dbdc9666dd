// Package configzip reads and writes the zip in which Nacos exports a namespace: a
// file GROUP/dataId for each config, and a .metadata.yml that describes them.
package configzip

import (
	"strings"

	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/config"
)

// Limits on a zip, which is held in memory. A [Writer] keeps to them, as [Read] does.
const (
	// MaxZip is the most bytes in the zip itself.
	MaxZip = 512 << 20
	// MaxConfigs is the most configs in it.
	MaxConfigs = 100_000
	// MaxContents is the most bytes in all of them together.
	MaxContents = 256 << 20
	// MaxMetadata is the most bytes in the file that describes them.
	MaxMetadata = 16 << 20
)

// tally holds the configs of one zip to the limits.
type tally struct {
	configs int
	bytes   uint64
}

func (t *tally) add(bytes uint64) error {
	t.configs, t.bytes = t.configs+1, t.bytes+bytes
	switch {
	case t.configs > MaxConfigs:
		return processors.TooLarge.Errorf("one zip may hold %d configs, and there are more", MaxConfigs)
	case t.bytes > MaxContents:
		return processors.TooLarge.Errorf("one zip may hold %d bytes of configs, and there are more", MaxContents)
	}
	return nil
}

func checkSize(name string, bytes, limit uint64) error {
	if bytes > limit {
		return processors.TooLarge.Errorf("%s has %d bytes; the limit is %d", name, bytes, limit)
	}
	return nil
}

func pathOf(k config.Key) string { return fileName(k.Group) + "/" + fileName(k.DataID) }

var escape = strings.NewReplacer("%", "%25", "/", "%2F", `\`, "%5C").Replace

// fileName keeps a name from leading out of its folder when the zip is unpacked.
func fileName(name string) string {
	if name == "." || name == ".." {
		return strings.Repeat("%2E", len(name))
	}
	return escape(name)
}
