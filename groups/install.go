package groups

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/raft"

	"github.com/troupe/troupe/internal/transport"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/snapshots"
)

const (
	snapshotChunk = 1 << 20
	// spoolPatience is how long a half-received snapshot waits for its next chunk.
	spoolPatience = time.Minute
)

// snapshotStep is one call in sending a snapshot: an offer, each chunk, the end.
// Each answer says whether the follower now has the snapshot's entries.
type snapshotStep struct {
	phase    snapshotPhase
	transfer uint64 // random, so that chunks of two transfers never mix
	chunk    []byte
	// Only an offer has these.
	leaderTerm, index, term uint64
}

type snapshotPhase byte

const (
	phaseOffer snapshotPhase = iota + 1
	phaseChunk
	phaseEnd
)

func (s snapshotStep) write(w *wire.Writer) {
	w.Byte(byte(s.phase))
	w.Uint(s.transfer)
	w.Bytes(s.chunk)
	w.Uint(s.leaderTerm)
	w.Uint(s.index)
	w.Uint(s.term)
}

func readSnapshotStep(r *wire.Reader) (snapshotStep, error) {
	s := snapshotStep{snapshotPhase(r.Byte()), r.Uint(), r.Bytes(), r.Uint(), r.Uint(), r.Uint()}
	return s, r.End()
}

// InstallSnapshot implements raft.Transport.
func (t raftTransport) InstallSnapshot(to raft.ServerID, _ raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, archive io.Reader) error {
	l, err := t.leadershipIn(request.Term)
	if err != nil {
		return err
	}
	offer := snapshotStep{phase: phaseOffer, transfer: rand.Uint64(), leaderTerm: request.Term, index: request.LastLogIndex, term: request.LastLogTerm}
	// The offer is not insisted on: by the time that a peer is back, there may
	// be a newer snapshot, and the log after this one may be gone.
	if _, err := t.insist(l.ctx, to, t.probe(to, false)); err != nil {
		return err
	}
	if t.snapshotter.latest.Load().Index > offer.index {
		return errors.New("a newer snapshot has been saved")
	}
	sender := snapshotSender{l, to, offer.transfer}
	d, err := sender.send(offer)
	if err == nil && !d.yes && d.term <= request.Term {
		l.restorers.add(to, offer.index)
		d, err = sender.stream(archive)
	}
	if errors.Is(err, snapshots.ErrDamaged) {
		t.stop(err) // It is what we would restart from, too.
	}
	response.Term, response.Success = d.term, d.yes
	return err
}

type snapshotSender struct {
	leadership *leadership
	to         raft.ServerID
	transfer   uint64
}

func (s snapshotSender) send(step snapshotStep) (decision, error) {
	r := s.leadership.replica
	step.transfer = s.transfer
	return decodeDecision(r.engine.transport.Ask(s.leadership.ctx, nodeOf(s.to), r.message(transport.Snapshot, s.to, step.write)))
}

func (s snapshotSender) stream(archive io.Reader) (decision, error) {
	chunks := bufio.NewWriterSize(s, snapshotChunk)
	if _, err := io.Copy(chunks, archive); err != nil {
		return decision{}, err
	}
	if err := chunks.Flush(); err != nil {
		return decision{}, err
	}
	return s.send(snapshotStep{phase: phaseEnd})
}

func (s snapshotSender) Write(p []byte) (int, error) {
	for sent := 0; sent < len(p); sent += snapshotChunk {
		if _, err := s.send(snapshotStep{phase: phaseChunk, chunk: p[sent:min(sent+snapshotChunk, len(p))]}); err != nil {
			return sent, err
		}
	}
	return len(p), nil
}

// snapshotReceiver spools one snapshot at a time, beside Raft.
type snapshotReceiver struct {
	replica *Replica
	offer   snapshotStep
	spool   *snapshots.Spool // nil between transfers
}

func (r *Replica) receiveSnapshots() error {
	receiver := snapshotReceiver{replica: r}
	defer receiver.discard()
	var patience <-chan time.Time
	for {
		select {
		case <-r.ctx.Done():
			return nil
		case <-patience:
			receiver.discard()
		case call := <-r.inbox.snapshotSteps:
			if d, err := receiver.take(call); err != nil {
				call.Fail(err)
			} else {
				call.Reply(d.encode())
			}
			patience = time.After(spoolPatience)
		}
	}
}

func (s *snapshotReceiver) discard() {
	if s.spool != nil {
		s.spool.Abort()
		s.spool = nil
	}
}

func (s *snapshotReceiver) take(call peerCall) (decision, error) {
	step, err := readSnapshotStep(call.body)
	switch {
	case err != nil:
		return decision{}, err
	case step.phase == phaseOffer:
		return s.consider(step, call.from)
	case s.spool == nil || step.transfer != s.offer.transfer:
		return decision{}, errors.New("that snapshot transfer is over")
	case step.phase == phaseChunk:
		_, err = s.spool.Write(step.chunk)
	default:
		err = s.install()
	}
	if err != nil {
		s.discard()
		s.replica.report(fmt.Errorf("cannot receive a snapshot: %w", err))
		return decision{}, err
	}
	return decision{term: s.offer.leaderTerm, yes: step.phase == phaseEnd}, nil
}

func (s *snapshotReceiver) consider(offer snapshotStep, from raft.ServerID) (decision, error) {
	r := s.replica
	// Raft judges the sender's term, as it would a heartbeat's.
	heard, err := deliver[raft.AppendEntriesResponse](r, &raft.AppendEntriesRequest{RPCHeader: headerOf(from), Term: offer.leaderTerm})
	switch {
	case err != nil:
		return decision{}, err
	case !heard.Success:
		return decision{term: heard.Term}, nil
	case r.holds(offer.index, offer.term):
		return decision{term: heard.Term, yes: true}, r.log.Sync()
	}
	s.discard()
	s.offer = offer
	s.spool, err = r.store.Receive()
	return decision{term: heard.Term}, err
}

// install needs no second look at the term or the log: a snapshot holds only
// committed entries, and alignLog keeps all that we may have acknowledged.
func (s *snapshotReceiver) install() error {
	info, err := s.spool.Commit()
	if err != nil {
		return err
	}
	s.spool = nil
	s.replica.stop(ErrReload)
	if info.Index < s.offer.index {
		return fmt.Errorf("the snapshot ends at entry %d, not %d as offered", info.Index, s.offer.index)
	}
	return nil
}
