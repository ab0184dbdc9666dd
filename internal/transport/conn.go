package transport

import (
	"bufio"
	"context"
	"errors"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupe/troupe/internal/host"
	"github.com/troupe/troupe/internal/wake"
	"github.com/troupe/troupe/internal/wire"
)

const (
	// Both ends send a beat at this interval, and give up on a connection that
	// stays silent for silentBeats of them: TCP alone may take minutes to notice.
	beatInterval = 200 * time.Millisecond
	silentBeats  = 10
	// signOfLife is how much of an unfinished frame breaks the silence. A long one
	// may be on a slow link; but if part of it is lost, beats must not keep it open.
	signOfLife = 4 << 10

	// Above maxBacklog unsent bytes, only small frames are taken, so that heartbeats
	// and failures still pass. Above twice that, none is.
	maxBacklog = 64 << 20
	smallFrame = 1 << 10

	keptBuffer = 4 << 20 // a larger send buffer is not reused
)

var (
	errSilent  = errors.New("the peer fell silent")
	errBacklog = errors.New("too much is waiting to be sent")
)

// conn carries frames over one socket. Senders never wait for the network, and
// all that queues up during one write leaves in the next.
type conn struct {
	socket net.Conn
	clock  host.Clock
	ctx    context.Context
	close  context.CancelCauseFunc

	heard atomic.Int64 // bytes since the silence was last broken

	mu      sync.Mutex
	backlog []byte
	sent    uint32 // frames; the hello was number 0
	queued  chan struct{}
}

func newConn(ctx context.Context, socket net.Conn, clock host.Clock) *conn {
	c := &conn{socket: socket, clock: clock, queued: make(chan struct{}, 1)}
	c.ctx, c.close = context.WithCancelCause(ctx)
	return c
}

// send queues f. An error means that it will never leave.
func (c *conn) send(f frame) error {
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	c.mu.Lock()
	if unsent := len(c.backlog); unsent > 2*maxBacklog || unsent > maxBacklog && (len(f.body) > smallFrame || len(f.tail) > 0) {
		c.mu.Unlock()
		return errBacklog
	}
	c.sent++
	c.backlog = appendFrame(c.backlog, c.sent, f)
	c.mu.Unlock()
	wake.Signal(c.queued)
	return nil
}

// run passes each incoming frame to receive, and returns why the connection ended.
func (c *conn) run(receive func(frame) error) error {
	var helpers sync.WaitGroup
	helpers.Go(c.write)
	helpers.Go(c.beat)
	buffered := bufio.NewReaderSize(c, 64<<10)
	for number := uint32(1); c.ctx.Err() == nil; number++ {
		f, err := readFrame(buffered, number, maxFrame)
		if err == nil {
			c.heard.Store(signOfLife)
			err = receive(f)
		}
		if err != nil {
			c.close(err)
		}
	}
	helpers.Wait()
	return context.Cause(c.ctx)
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.socket.Read(p)
	c.heard.Add(int64(n))
	return n, err
}

func (c *conn) write() {
	var sending []byte
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-c.queued:
		}
		runtime.Gosched() // Senders that are ready to run then share this write.
		c.mu.Lock()
		sending, c.backlog = c.backlog, sending[:0]
		c.mu.Unlock()
		if len(sending) == 0 {
			continue
		}
		if _, err := c.socket.Write(sending); err != nil {
			c.close(err)
		}
		if cap(sending) > keptBuffer {
			sending = nil
		}
	}
}

func (c *conn) beat() {
	defer c.socket.Close() // Releases the reader and the writer.
	ticker := time.NewTicker(beatInterval)
	defer ticker.Stop()
	silent := 0
	for silent < silentBeats {
		var now wire.Writer
		now.Int(c.clock.Wall().UnixNano())
		_ = c.send(frame{typ: frameBeat, body: now}) // A backlog speaks for us as well.
		select {
		case <-c.ctx.Done():
			return
		case <-ticker.C:
		}
		if silent++; c.heard.Load() >= signOfLife {
			c.heard.Store(0)
			silent = 0
		}
	}
	c.close(errSilent)
}
