package groups

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/wake"
)

// What may be on its way to one follower. Other groups' heartbeats queue behind it.
const (
	maxAppendsInFlight = maxEntriesInFlight
	maxBytesInFlight   = 2 * maxEntryBytes
)

var errBehind = errors.New("the follower is too far behind for a pipeline")

// pipeline sends entries to a follower that is in step, without waiting for its
// answers. Any failure ends it, and Raft goes back to AppendEntries.
type pipeline struct {
	leadership *leadership
	to         raft.ServerID
	answers    chan raft.AppendFuture // has room for all that are in flight, and for Close
	finished   chan struct{}          // there may be room for another request

	appends, bytes atomic.Int64 // in flight
	failed         atomic.Bool
}

// AppendEntriesPipeline implements raft.Transport.
func (t raftTransport) AppendEntriesPipeline(to raft.ServerID, _ raft.ServerAddress) (raft.AppendPipeline, error) {
	l := t.leading.Load()
	if l == nil {
		return nil, errDeposed
	}
	return &pipeline{leadership: l, to: to, answers: make(chan raft.AppendFuture, 4*maxAppendsInFlight), finished: make(chan struct{}, 1)}, nil
}

// Consumer implements raft.AppendPipeline.
func (p *pipeline) Consumer() <-chan raft.AppendFuture { return p.answers }

// Close implements raft.AppendPipeline. If a store's error has ended Raft's
// sending goroutine, only a failure ends the one that reads the answers.
func (p *pipeline) Close() error {
	p.answers <- &appendFuture{request: &raft.AppendEntriesRequest{}, response: &raft.AppendEntriesResponse{}}
	return nil
}

// AppendEntries implements raft.AppendPipeline. Raft never looks at the future
// that it is returned, only at those from Consumer.
func (p *pipeline) AppendEntries(request *raft.AppendEntriesRequest, _ *raft.AppendEntriesResponse) (raft.AppendFuture, error) {
	switch l := p.leadership; {
	case l.term != request.Term || l.ctx.Err() != nil:
		return nil, errDeposed
	case len(request.Entries) == 0:
		p.rest(request.PrevLogEntry)
		return nil, nil
	case len(request.Entries) == maxAppendEntries:
		return nil, errBehind // Raft sends one request for each prompt, so a backlog would wait for its timer.
	}
	for part := range inParts(request) {
		if err := p.awaitRoom(); err != nil {
			return nil, err
		}
		if err := p.send(part); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// awaitRoom waits, where an error would have Raft drop the answers that are due.
func (p *pipeline) awaitRoom() error {
	for p.appends.Load() >= maxAppendsInFlight || p.bytes.Load() >= maxBytesInFlight {
		select {
		case <-p.finished:
		case <-p.leadership.ctx.Done():
			return errDeposed
		}
	}
	if p.failed.Load() || len(p.answers)+maxAppendsInFlight >= cap(p.answers) {
		return errBehind
	}
	return nil
}

func (p *pipeline) send(request *raft.AppendEntriesRequest) error {
	l, r := p.leadership, p.leadership.replica
	size := int64(0)
	for _, log := range request.Entries {
		size += int64(len(log.Data))
	}
	p.bytes.Add(size)
	p.appends.Add(1)
	response := &raft.AppendEntriesResponse{}
	f := &appendFuture{request, response, time.Now()}
	finish := func(err error) {
		if response.Success = response.Success && err == nil; !response.Success {
			p.failed.Store(true)
		}
		p.answers <- f
		p.bytes.Add(-size)
		p.appends.Add(-1)
		wake.Signal(p.finished)
	}
	return r.engine.transport.Call(nodeOf(p.to), r.appendMessage(p.to, request), func(reply []byte, err error) {
		if err == nil {
			*response, err = decodeAppendResponse(reply)
		}
		if err != nil || !response.Success {
			finish(err)
			return
		}
		last := request.Entries[len(request.Entries)-1].Index
		l.restorers.reached(p.to, last)
		r.log.WhenDurable(last, finish) // see StoreLogs
	})
}

// rest keeps Raft here until there are entries after last. Left to its timer, it
// would go on sending the commit index, which our heartbeats carry.
func (p *pipeline) rest(last uint64) {
	l := p.leadership
	if p.appends.Load() > 0 || p.failed.Load() || !l.replica.hasServer(p.to) {
		return
	}
	grown := l.growth.next()
	if _, logged := l.replica.log.Bounds(); logged == last {
		select {
		case <-grown:
		case <-l.ctx.Done():
		}
	}
}

// broadcast wakes any number of goroutines, and costs little while none waits.
type broadcast struct{ pending atomic.Pointer[chan struct{}] }

// next is closed by the next send.
func (b *broadcast) next() <-chan struct{} {
	for {
		if c := b.pending.Load(); c != nil {
			return *c
		}
		b.pending.CompareAndSwap(nil, new(make(chan struct{})))
	}
}

func (b *broadcast) send() {
	if c := b.pending.Swap(nil); c != nil {
		close(*c)
	}
}

// appendFuture is given to Raft only once it is complete.
type appendFuture struct {
	request  *raft.AppendEntriesRequest
	response *raft.AppendEntriesResponse
	start    time.Time
}

func (*appendFuture) Error() error                            { return nil }
func (f *appendFuture) Start() time.Time                      { return f.start }
func (f *appendFuture) Request() *raft.AppendEntriesRequest   { return f.request }
func (f *appendFuture) Response() *raft.AppendEntriesResponse { return f.response }
