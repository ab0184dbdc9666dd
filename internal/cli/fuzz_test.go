package cli

import (
	"strings"
	"testing"

	"github.com/troupe/troupe/internal/fuzztest"
)

// FuzzConfigFile requires that every refusal names the file.
func FuzzConfigFile(f *testing.F) {
	f.Add("id: &a n1\ncluster: *a\nlisten: ':1'\nlearner: yes\n---\nreplication: 5\ncall-timeout: 2s\nlog-level: debug\n")
	f.Add("peers:\n  n1: a:1\n  n2: '[::1]:2'\n")
	f.Add("peers: [n1=a:1, {n2: 'b:2'}]\nlog-format: json")
	f.Fuzz(func(t *testing.T, yaml string) {
		const grammar = 32 << 10 // Each parse builds the whole command line, at the cost of about this much input.
		defer fuzztest.Bounded(t, grammar+len(yaml))()
		path := writeFile(t, "troupe.yaml", yaml)
		if _, err := parseServe("--config", path); err != nil && !strings.Contains(err.Error(), path) {
			t.Fatal(err)
		}
	})
}

func FuzzPeers(f *testing.F) {
	f.Add("n1=a:1, n2 = [::1]:2,")
	f.Fuzz(func(t *testing.T, text string) {
		fuzztest.RoundTrip(t, text, func(text string) (p peers, err error) {
			err = p.UnmarshalText([]byte(text))
			return p, err
		}, func(p peers) (text string) {
			for id, where := range p {
				text += id + "=" + where + ","
			}
			return text
		})
	})
}
