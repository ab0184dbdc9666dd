package groups

import (
	"cmp"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/internal/wire"
)

// message builds a call to another replica. It names both members, so that a
// node with a new data directory cannot be taken for the one that it replaced.
func (r *Replica) message(kind transport.Kind, to raft.ServerID, write func(*wire.Writer)) transport.Message {
	w := make(wire.Writer, 0, 96)
	w.Text(string(r.self.serverID()))
	w.Text(string(to))
	write(&w)
	return transport.Message{Kind: kind, Group: r.group, Body: w}
}

// peerCall is a message from another replica, read as far as its body.
type peerCall struct {
	transport.Request
	from raft.ServerID
	body *wire.Reader
}

func (e *Engine) servePeers() {
	e.transport.Handle(transport.Procedure, e.serveProcedure)
	for kind, serve := range map[transport.Kind]func(*Replica, peerCall){
		transport.Append:    (*Replica).enqueueRPC,
		transport.Vote:      (*Replica).enqueueRPC,
		transport.PreVote:   (*Replica).enqueueRPC,
		transport.Campaign:  (*Replica).enqueueRPC,
		transport.Snapshot:  (*Replica).enqueueSnapshotStep,
		transport.Probe:     (*Replica).serveProbe,
		transport.ReadIndex: (*Replica).serveReadIndex,
		transport.Commit:    (*Replica).serveCommit,
	} {
		e.transport.Handle(kind, func(request transport.Request) {
			if r, call, err := e.addressee(request); err != nil {
				request.Fail(err)
			} else {
				serve(r, call)
			}
		})
	}
}

func (e *Engine) addressee(request transport.Request) (*Replica, peerCall, error) {
	body := wire.Read(request.Body)
	from, to := raft.ServerID(body.Text()), raft.ServerID(body.Text())
	r := e.replica(request.Group)
	if r == nil {
		return nil, peerCall{}, fmt.Errorf("group %s is not registered here", request.Group)
	}
	if err := r.notRunning(); err != nil {
		return nil, peerCall{}, err
	}
	if to != r.self.serverID() || nodeOf(from) != request.From {
		return nil, peerCall{}, fmt.Errorf("a call from %s to %s has reached %s", from, to, r.self.serverID())
	}
	return r, peerCall{Request: request, from: from, body: body}, nil
}

func headerOf(sender raft.ServerID) raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(sender), Addr: []byte(sender)}
}

func isHeartbeat(request *raft.AppendEntriesRequest) bool {
	return request.PrevLogEntry == 0 && len(request.Entries) == 0
}

// appendMessage lists the entries, and then has their data.
func (r *Replica) appendMessage(to raft.ServerID, request *raft.AppendEntriesRequest) transport.Message {
	m := r.message(transport.Append, to, func(w *wire.Writer) {
		w.Uint(request.Term)
		w.Uint(request.PrevLogEntry)
		w.Uint(request.PrevLogTerm)
		w.Uint(request.LeaderCommitIndex)
		w.Count(len(request.Entries))
		for _, log := range request.Entries {
			w.Uint(log.Term)
			w.Byte(byte(log.Type))
			w.Count(len(log.Data))
		}
	})
	for _, log := range request.Entries {
		m.Tail = append(m.Tail, log.Data)
	}
	return m
}

// readAppend refuses the entries that would make Raft panic.
func readAppend(r *wire.Reader, from raft.ServerID) (*raft.AppendEntriesRequest, error) {
	request := &raft.AppendEntriesRequest{
		RPCHeader: headerOf(from), Term: r.Uint(),
		PrevLogEntry: r.Uint(), PrevLogTerm: r.Uint(), LeaderCommitIndex: r.Uint(),
	}
	sizes := make([]int, r.Count())
	for i := range sizes {
		request.Entries = append(request.Entries, &raft.Log{Index: request.PrevLogEntry + 1 + uint64(i), Term: r.Uint(), Type: raft.LogType(r.Byte())})
		sizes[i] = r.Count()
	}
	for i, log := range request.Entries {
		log.Data = r.Raw(sizes[i])
		var err error
		switch log.Type {
		case raft.LogCommand, raft.LogNoop:
		case raft.LogConfiguration:
			_, err = decodeConfiguration(log.Data)
		default:
			err = fmt.Errorf("unknown entry type %d", log.Type)
		}
		if err = cmp.Or(r.Err(), err); err != nil {
			return nil, err
		}
	}
	return request, r.End()
}

func encodeAppendResponse(response *raft.AppendEntriesResponse) []byte {
	var w wire.Writer
	w.Uint(response.Term)
	w.Uint(response.LastLog)
	w.Bool(response.Success)
	w.Bool(response.NoRetryBackoff)
	return w
}

func decodeAppendResponse(data []byte) (raft.AppendEntriesResponse, error) {
	r := wire.Read(data)
	response := raft.AppendEntriesResponse{Term: r.Uint(), LastLog: r.Uint(), Success: r.Bool(), NoRetryBackoff: r.Bool()}
	return response, r.End()
}

// candidacy is a request for a vote or a pre-vote.
type candidacy struct {
	term, lastIndex, lastTerm uint64
	invited                   bool // by the leader, so that its followers need not wait for it to fall silent
}

func (c candidacy) write(w *wire.Writer) {
	w.Uint(c.term)
	w.Uint(c.lastIndex)
	w.Uint(c.lastTerm)
	w.Bool(c.invited)
}

func readCandidacy(r *wire.Reader) (candidacy, error) {
	c := candidacy{r.Uint(), r.Uint(), r.Uint(), r.Bool()}
	return c, r.End()
}

// decision answers a candidacy, or a step in sending a snapshot.
type decision struct {
	term uint64
	yes  bool
}

func (d decision) encode() []byte {
	var w wire.Writer
	w.Uint(d.term)
	w.Bool(d.yes)
	return w
}

func decodeDecision(data []byte, err error) (decision, error) {
	if err != nil {
		return decision{}, err
	}
	r := wire.Read(data)
	d := decision{r.Uint(), r.Bool()}
	return d, r.End()
}
