// Package local runs nodes as child processes of the running executable, for the
// demo and for tests.
package local

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe/internal/httpapi"
)

const keptLogLines = 100_000

// Command runs this executable again, without the TROUPE_* variables.
func Command(args ...string) (*exec.Cmd, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(executable, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "TROUPE_") })
	endWithParent(cmd)
	return cmd, nil
}

// Node is a serve process.
type Node struct {
	ID  string
	PID int
	// HTTP and NATS are URLs. NATS is empty if the node embeds no server.
	HTTP, NATS string
	// Nacos is a HOST:PORT, or empty without --nacos.
	Nacos  string
	Client *httpapi.Client

	process *os.Process
	exited  chan struct{}
	exitErr error // set before exited is closed

	mu  sync.Mutex
	log []string
}

// announcement is the log record in which a node gives its addresses.
type announcement struct {
	Message string `json:"msg"`
	Node    string `json:"node"`
	HTTP    string `json:"http"`
	NATS    string `json:"nats"`
	Nacos   string `json:"nacos"`
}

// Serve starts a node on free loopback ports, and waits until it listens.
func Serve(ctx context.Context, flags ...string) (*Node, error) {
	cmd, err := Command(append([]string{"serve", "--log-format=json", "--http=127.0.0.1:0", "--nats-listen=127.0.0.1:0"}, flags...)...)
	if err != nil {
		return nil, err
	}
	log, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	n := &Node{PID: cmd.Process.Pid, process: cmd.Process, exited: make(chan struct{})}
	announced := make(chan announcement, 1)
	go func() {
		defer close(n.exited)
		n.follow(log, announced)
		n.exitErr = cmd.Wait()
	}()

	select {
	case a := <-announced:
		if n.ID, n.HTTP, n.Nacos = a.Node, "http://"+a.HTTP, a.Nacos; a.NATS != "" {
			n.NATS = "nats://" + a.NATS
		}
		if n.Client, err = httpapi.NewClient(n.HTTP, httpapi.Access{}); err == nil {
			return n, nil
		}
	case <-n.exited:
		err = fmt.Errorf("the node did not start (%v): %s", cmd.ProcessState, strings.TrimSpace(n.Log()))
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	n.Kill()
	return nil, err
}

func (n *Node) follow(log io.Reader, announced chan<- announcement) {
	for lines := bufio.NewReader(log); ; {
		line, err := lines.ReadBytes('\n')
		n.mu.Lock()
		n.log = append(n.log[max(0, len(n.log)-keptLogLines):], string(line))
		n.mu.Unlock()
		if err != nil {
			return
		}
		var a announcement
		if announced != nil && json.Unmarshal(line, &a) == nil && a.Message == "listening" {
			announced <- a
			announced = nil
		}
	}
}

// Log returns the last lines that the node has logged.
func (n *Node) Log() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return strings.Join(n.log, "")
}

// Signal sends a signal, unless the process has ended.
func (n *Node) Signal(signal os.Signal) { _ = n.process.Signal(signal) }

// Wait waits for the process to end. It returns nil after exit status 0.
func (n *Node) Wait() error {
	<-n.exited
	return n.exitErr
}

// Stop sends a signal, and then is Wait.
func (n *Node) Stop(signal os.Signal) error {
	n.Signal(signal)
	return n.Wait()
}

// Kill ends the process as a crash would, and waits for it.
func (n *Node) Kill() { _ = n.Stop(os.Kill) }

func (n *Node) running() bool {
	select {
	case <-n.exited:
		return false
	default:
		return true
	}
}
