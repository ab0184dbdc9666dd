package httpapi_test

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/troupe/troupe/processors"
)

// meddler is a client that does something once it has the first bytes.
type meddler func()

func (m meddler) Write(data []byte) (int, error) {
	m()
	return len(data), nil
}

func TestABackupThatFailsMidwayIsNoSuccess(t *testing.T) {
	t.Parallel()
	s := readySite(t)
	noise := make([]byte, processors.MaxPayload/2-64)
	for key := range 40 { // more than the sockets' buffers hold
		rand.Read(noise)
		s.do("POST", put, fmt.Sprintf(`{"key":"%d","value":%q}`, key, hex.EncodeToString(noise))).wantBody(t, fmt.Sprintf(`{"version":%d}`, key+1))
	}
	err := clientOf(t, s.address).Backup(t.Context(), meddler(func() { _ = s.node.Close() }))
	wantError(t, err, processors.Unavailable, "cut off")
}

func TestABackupThatCannotBeginSaysWhy(t *testing.T) {
	t.Parallel()
	s := leaderlessSite(t)
	s.do("GET", "/v1/backup", "").wantFailure(t, http.StatusBadRequest, processors.Invalid, "takes POST")
	wantError(t, clientOf(t, s.address).Backup(t.Context(), io.Discard), processors.Unavailable, "cannot back up")
}
