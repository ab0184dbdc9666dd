package config

import (
	"fmt"
	"strings"
)

// Stamp is the result of a write that publishes, and the value that watchers get
// for it. They get nil for a deletion.
type Stamp struct {
	MD5      string `json:"md5"`
	Revision uint64 `json:"revision"`
}

var (
	escape   = strings.NewReplacer("%", "%25", "/", "%2F").Replace
	unescape = strings.NewReplacer("%25", "%", "%2F", "/").Replace
)

// WatchKey is the key under which a config's changes are recorded:
// namespace/group/dataId, with defaults filled in, and with "%25" and "%2F" for
// any '%' and '/' in a name. With no data id, it is the prefix of a whole group.
func WatchKey(k Key) string {
	k = k.WithDefaults()
	return escape(k.Namespace) + "/" + escape(k.Group) + "/" + escape(k.DataID)
}

// ParseWatchKey reverses [WatchKey].
func ParseWatchKey(text string) (Key, error) {
	if names := strings.SplitN(text, "/", 3); len(names) == 3 {
		k := Key{unescape(names[0]), unescape(names[1]), unescape(names[2])}
		if k.Validate() == nil && WatchKey(k) == text {
			return k, nil
		}
	}
	return Key{}, fmt.Errorf("%.80q is not the namespace/group/dataId of a config", text)
}
