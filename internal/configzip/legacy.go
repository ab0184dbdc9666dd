package configzip

import (
	"fmt"
	"strings"

	"github.com/troupe/troupe/processors/config"
)

// legacyFile is in the older exports of Nacos, if any config has an app. It has a
// line GROUP.data~id.app=APP for each that does.
const legacyFile = ".meta.yml"

// parseLegacy returns a document for each path, without its content.
func parseLegacy(data []byte, paths []string) ([]config.Document, error) {
	apps := map[string]string{}
	for line := range strings.FieldsFuncSeq(strings.TrimPrefix(string(data), "\uFEFF"), func(r rune) bool { return r == '\r' || r == '\n' }) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		name, app, _ := strings.Cut(line, "=")
		if name = strings.TrimSpace(name); !strings.HasSuffix(name, ".app") {
			return nil, fmt.Errorf("%s: the line %.80q is not of the form GROUP.dataId.app=APP", legacyFile, line)
		}
		apps[name] = strings.TrimSpace(app)
	}
	documents := make([]config.Document, len(paths))
	for n, path := range paths {
		names := strings.Split(path, "/")
		if len(names) != 2 {
			return nil, fmt.Errorf("the file %.200q is not at GROUP/dataId", path)
		}
		key := config.Key{Group: names[0], DataID: names[1]}
		if pathOf(key) != path {
			return nil, fmt.Errorf("the name %.200q has a %%, which only a %s can explain", path, metadataFile)
		}
		documents[n] = config.Document{Key: key, App: apps[legacyName(key)]}
	}
	return documents, nil
}

func legacyName(k config.Key) string {
	if dot := strings.LastIndex(k.DataID, "."); dot >= 0 {
		k.DataID = k.DataID[:dot] + "~" + k.DataID[dot+1:]
	}
	return k.Group + "." + k.DataID + ".app"
}
