package discovery_test

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/discovery"
	"github.com/troupe/troupe/processors/naming"
	"github.com/troupe/troupe/testenv"
)

func (r *registry) checkBriskly(times int) {
	write(r, naming.ReplaceSwitches, naming.Switches{CheckInterval: 20 * time.Millisecond, CheckTimeout: time.Minute, CheckTimes: times})
}

func (r *registry) describe(service naming.Service, checker naming.Checker) {
	clusters := map[string]naming.Cluster{naming.DefaultCluster: {Checker: checker}}
	write(r, naming.AddService, naming.ServiceRequest{Service: service, ServiceMetadata: naming.ServiceMetadata{Clusters: clusters}})
}

func (r *registry) stored(service naming.Service, instance naming.Instance) naming.Registration {
	r.t.Helper()
	found, err := troupe.Read(r.ctx, r.Nodes()[0], naming.GetPersistent, naming.InstanceName{Service: service, Address: instance.Address})
	check(r.t, err)
	return found.Value
}

func (r *registry) awaitHealth(service naming.Service, instance naming.Instance, want bool) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error { return differ(r.stored(service, instance).Healthy, want) })
}

func serve(t *testing.T, handler http.HandlerFunc) (*httptest.Server, naming.Instance) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	address := server.Listener.Addr().(*net.TCPAddr)
	return server, naming.NewInstance(address.IP.String(), address.Port)
}

// patientServer holds each check until the test answers it.
type patientServer struct {
	naming.Instance
	registry *registry
	arrivals chan chan<- int
}

func (r *registry) servePatiently() patientServer {
	s := patientServer{registry: r, arrivals: make(chan chan<- int)}
	_, s.Instance = serve(r.t, func(w http.ResponseWriter, _ *http.Request) {
		status := make(chan int, 1)
		select {
		case s.arrivals <- status:
		case <-r.ctx.Done():
		}
		select {
		case code := <-status:
			w.WriteHeader(code)
		case <-r.ctx.Done():
		}
	})
	return s
}

// next waits for a check. By then, the verdict of the one before has been written.
func (s patientServer) next() chan<- int {
	select {
	case status := <-s.arrivals:
		return status
	case <-s.registry.ctx.Done():
		s.registry.t.Fatal("no check came")
		return nil
	}
}

func TestTCPChecksAreTheDefaultAndFollowTheLeader(t *testing.T) {
	r := start(t, 3, patient)
	r.checkBriskly(2)
	_, instance := serve(t, nil)
	instance.Healthy = false
	for range 2 {
		r.add(pay, instance)
		r.awaitHealth(pay, instance, true)
		leader := r.Leader(naming.PersistentGroup).ID()
		r.Stop(leader)
		r.Leader(naming.PersistentGroup)
		r.Start(leader)
	}
}

func TestHealthChangesAfterEnoughResultsInARow(t *testing.T) {
	r := start(t, 1, patient)
	server := r.servePatiently()
	r.describe(pay, naming.Checker{Type: naming.CheckHTTP})
	r.add(pay, server.Instance)
	r.checkBriskly(2)
	var healthy []bool
	for _, code := range []int{500, 200, 500, 500, 500, 200, 200, 200} {
		status := server.next()
		healthy = append(healthy, r.stored(pay, server.Instance).Healthy)
		status <- code
	}
	equal(t, healthy, []bool{true, true, true, true, false, false, false, true})
	server.next()
	equal(t, r.stored(pay, server.Instance).Revision, 3) // One add and two transitions.
}

func TestALateVerdictTouchesNothing(t *testing.T) {
	r := start(t, 1, patient)
	server := r.servePatiently()
	r.describe(pay, naming.Checker{Type: naming.CheckHTTP})
	r.add(pay, server.Instance)
	r.checkBriskly(1)

	status := server.next()
	r.add(pay, server.Instance)
	status <- 500
	status = server.next()
	equal(t, r.stored(pay, server.Instance).Healthy, true)

	write(r, naming.DeleteInstance, naming.InstanceName{Service: pay, Address: server.Address})
	r.add(pay, server.Instance)
	status <- 500
	server.next()
	equal(t, r.stored(pay, server.Instance).Healthy, true)
}

func TestHTTPChecksSendWhatTheClusterSays(t *testing.T) {
	r := start(t, 1, patient)
	var strayed atomic.Bool
	elsewhere, instance := serve(t, func(http.ResponseWriter, *http.Request) { strayed.Store(true) })
	var seen atomic.Value
	_, checked := serve(t, func(w http.ResponseWriter, request *http.Request) {
		seen.Store([3]string{request.RequestURI, request.Host, request.Header.Get("X-Token")})
		http.Redirect(w, request, elsewhere.URL, http.StatusFound)
	})
	r.describe(pay, naming.Checker{
		Type: naming.CheckHTTP, Port: checked.Port, Path: "@a b#c?d=e f", ExpectedCode: http.StatusFound,
		Headers: map[string]string{"host": "pay.test", "x-token": "t"},
	})
	instance.Healthy = false
	r.add(pay, instance)
	r.checkBriskly(1)
	r.awaitHealth(pay, instance, true)
	equal[any](t, seen.Load(), [3]string{"/@a%20b%23c?d=e%20f", "pay.test", "t"})
	equal(t, strayed.Load(), false)
}

func TestASilentInstanceTimesOut(t *testing.T) {
	r := start(t, 1, patient)
	server := r.servePatiently()
	r.describe(pay, naming.Checker{Type: naming.CheckHTTP})
	r.add(pay, server.Instance)
	write(r, naming.ReplaceSwitches, naming.Switches{CheckTimeout: 10 * time.Millisecond, CheckTimes: 1})
	r.awaitHealth(pay, server.Instance, false)
}

func TestChecksCanBeTurnedOff(t *testing.T) {
	r := start(t, 1, patient)
	_, instance := serve(t, nil)
	instance.Healthy = false
	witness := naming.Service{Name: "witness"}
	write(r, naming.ReplaceSwitches, naming.Switches{ChecksOff: true, CheckInterval: 10 * time.Millisecond, CheckTimes: 1})
	r.add(pay, instance)
	for range 20 { // As many rounds could have run, and the first would pass it.
		time.Sleep(10 * time.Millisecond)
		equal(t, r.stored(pay, instance).Healthy, false)
	}

	r.add(witness, instance)
	r.describe(pay, naming.Checker{Type: naming.CheckNone})
	r.checkBriskly(3)
	r.awaitHealth(witness, instance, true)
	equal(t, r.stored(pay, instance).Healthy, false)

	r.describe(pay, naming.Checker{Type: naming.CheckTCP})
	r.awaitHealth(pay, instance, true)
}

func TestChecksAreBounded(t *testing.T) {
	const limit = 2
	r := start(t, 1, discovery.Config{MaxChecks: limit})
	var running, finished atomic.Int32
	var crowded atomic.Bool
	_, instance := serve(t, func(http.ResponseWriter, *http.Request) {
		if running.Add(1) > limit {
			crowded.Store(true)
		}
		time.Sleep(5 * time.Millisecond) // Lets checks overlap.
		running.Add(-1)
		finished.Add(1)
	})
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		r.describe(naming.Service{Name: name}, naming.Checker{Type: naming.CheckHTTP})
		r.add(naming.Service{Name: name}, instance)
	}
	r.checkBriskly(1)
	testenv.Eventually(t, func() error {
		if finished.Load() < 18 {
			return errors.New("three rounds have not been run")
		}
		return nil
	})
	equal(t, crowded.Load(), false)
}
