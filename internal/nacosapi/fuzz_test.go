package nacosapi

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/troupe/troupe/internal/fuzztest"
)

func FuzzPayload(f *testing.F) {
	f.Add(payload{"HealthCheckRequest", []byte("{}"), "token"}.encode())
	f.Add([]byte("\x12\x0b\x1a\x01T\x3a\x06\x0a\x01k\x12\x01v\x08\x01\x1a\x04\x12\x02{}"))
	f.Fuzz(func(t *testing.T, data []byte) { fuzztest.RoundTrip(t, data, decodePayload, payload.encode) })
}

func FuzzHoldings(f *testing.F) {
	f.Add("a\x02g\x02\x01b\x02g\x02c4ca\x02tenant\x01")
	f.Fuzz(func(t *testing.T, text string) {
		fuzztest.RoundTrip(t, text, parseHoldings, func(all []holding) string {
			return strings.Join(mapped(all, func(h holding) string {
				return strings.Join([]string{h.DataID, h.Group, h.MD5, h.Tenant}, fieldEnd) + lineEnd
			}), "")
		})
	})
}

func FuzzForm(f *testing.F) {
	f.Add(teaAt1+"&weight=2&metadata=a=1,b=2", "")
	f.Add(tea+`&beat={"ip":"a","port":1}`, "")
	f.Add(tea+`&clusterName=c&healthChecker={"type":"HTTP","headers":"a:b|c:d"}`, "")
	f.Add("import=true", "--b\r\nContent-Disposition: form-data; name=\"file\"\r\n\r\nzip\r\n--b--")
	readers := []func(*form){
		func(f *form) { readInstance(f) }, func(f *form) { readBeat(f) }, func(f *form) { readCluster(f) },
		func(f *form) { readImport(f) }, func(f *form) { readSearch(f) }, func(f *form) { readRaftCommand(f) },
	}
	f.Fuzz(func(t *testing.T, query, body string) {
		defer fuzztest.Bounded(t, len(query)+len(body))()
		for _, read := range readers {
			r := httptest.NewRequest("POST", "/", strings.NewReader(body))
			r.URL.RawQuery = query + "&stranger=1"
			r.Header.Set("Content-Type", "multipart/form-data; boundary=b")
			given := readHead(r)
			given.readDocument(httptest.NewRecorder(), r)
			if read(given); given.end() == nil {
				t.Error("an unknown parameter is accepted")
			}
		}
	})
}
