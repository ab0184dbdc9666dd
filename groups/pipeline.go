package groups

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// A follower that is further behind than this is sent one request at a time.
const (
	maxAppendsInFlight = maxEntriesInFlight
	maxBytesInFlight   = 16 << 20
)

var errBehind = errors.New("the follower is too far behind for a pipeline")

// pipeline sends entries to a follower that is in step, without waiting for its
// answers. Any failure ends it, and Raft goes back to AppendEntries.
type pipeline struct {
	leadership *leadership
	to         raft.ServerID
	answers    chan raft.AppendFuture // has room for all that are in flight, and for Close

	appends, bytes atomic.Int64 // in flight
	failed         atomic.Bool
}

// AppendEntriesPipeline implements raft.Transport.
func (t raftTransport) AppendEntriesPipeline(to raft.ServerID, _ raft.ServerAddress) (raft.AppendPipeline, error) {
	l := t.leading.Load()
	if l == nil {
		return nil, errDeposed
	}
	return &pipeline{leadership: l, to: to, answers: make(chan raft.AppendFuture, maxAppendsInFlight+1)}, nil
}

// Consumer implements raft.AppendPipeline.
func (p *pipeline) Consumer() <-chan raft.AppendFuture { return p.answers }

// Close implements raft.AppendPipeline. If a store's error has ended Raft's
// sending goroutine, only a failure ends the one that reads the answers.
func (p *pipeline) Close() error {
	p.answers <- &appendFuture{request: &raft.AppendEntriesRequest{}, response: &raft.AppendEntriesResponse{}}
	return nil
}

// AppendEntries implements raft.AppendPipeline.
func (p *pipeline) AppendEntries(request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) (raft.AppendFuture, error) {
	l, r := p.leadership, p.leadership.replica
	if l.term != request.Term || l.ctx.Err() != nil {
		return nil, errDeposed
	}
	if len(request.Entries) == 0 {
		p.rest(request.PrevLogEntry)
		return nil, nil // Raft never looks at the future that it is returned.
	}
	size := int64(0)
	for _, log := range request.Entries {
		size += int64(len(log.Data))
	}
	// Raft sends one request for each prompt, so a backlog would wait for its timer.
	if len(request.Entries) == maxAppendEntries || p.bytes.Add(size) > maxBytesInFlight ||
		p.appends.Add(1)+int64(len(p.answers)) > maxAppendsInFlight {
		return nil, errBehind
	}
	f := &appendFuture{request, response, time.Now()}
	finish := func(err error) {
		if response.Success = response.Success && err == nil; !response.Success {
			p.failed.Store(true)
		}
		p.answers <- f
		p.bytes.Add(-size)
		p.appends.Add(-1)
	}
	return f, r.engine.transport.Call(nodeOf(p.to), r.appendMessage(p.to, request), func(reply []byte, err error) {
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
