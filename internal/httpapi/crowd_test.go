package httpapi

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/troupe/troupe/testenv"
)

func TestAConnectionPastTheLimitIsToldSo(t *testing.T) {
	t.Parallel()
	clients := &crowd{limit: 1}
	server := httptest.NewUnstartedServer(clients.refuseSurplus(http.NotFoundHandler()))
	server.Config.ConnContext, server.Config.ConnState = clients.enter, clients.track
	server.Start()
	defer server.Close()
	answers := func(want int) error {
		response, err := server.Client().Get(server.URL)
		if err == nil && response.Body.Close() == nil && response.StatusCode != want {
			err = fmt.Errorf("got %s, want %d", response.Status, want)
		}
		return err
	}

	first, err := net.Dial("tcp", server.Listener.Addr().String())
	if err == nil {
		err = answers(http.StatusTooManyRequests)
	}
	if err != nil {
		t.Fatal(err)
	}
	_ = first.Close()
	testenv.Eventually(t, func() error { return answers(http.StatusNotFound) })
}
