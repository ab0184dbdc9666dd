package entity_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/processors"
	"github.com/troupe/troupe/processors/entity"
	"github.com/troupe/troupe/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// diary keeps the words that it is told, in order.
type diary struct{ Words []string }

type none struct{}

// errand has a diary say words, itself or through others.
type errand struct {
	To    string
	Words []string
	Timer string
	Delay time.Duration
}

var errRude = errors.New("that is rude")

// diaries is a type of entity and its operations, made anew for each set of options.
type diaries struct {
	*entity.Def[diary]
	said          *entity.EventType[string]
	say, whisper  *processors.CommandOp[string, entity.Receipt]
	count         *processors.CommandOp[string, int]
	tell, remind  *processors.CommandOp[errand, entity.Receipt]
	cancel        *processors.CommandOp[string, entity.Receipt]
	burn          *processors.CommandOp[none, entity.Receipt]
	words         *processors.QueryOp[none, []string]
	hang, release chan struct{}
}

func defineDiaries(options ...processors.Option) *diaries {
	d := &diaries{
		Def:  entity.Define[diary]("diary", append([]processors.Option{processors.Shards(2)}, options...)...),
		hang: make(chan struct{}, 1), release: make(chan struct{}),
	}
	d.said = entity.Event(d.Def, "said", func(s diary, word string) diary {
		if s.Words = append(s.Words, word); word == "poison" {
			s.Words[0] = "spoilt"
			panic("the fold has failed")
		}
		return s
	})
	d.say, d.whisper = entity.Command(d.Def, "say", d.decide), entity.Command(d.Def, "whisper", d.decide, entity.Internal())
	d.count = entity.Request(d.Def, "count", func(s diary, _ entity.Context, word string) (int, entity.Effect, error) {
		return len(s.Words) + 1, d.said.Emit(word), nil
	})
	d.tell = entity.Command(d.Def, "tell", func(_ diary, _ entity.Context, e errand) (effect entity.Effect, _ error) {
		for _, word := range e.Words {
			effect = effect.And(entity.Send(d.whisper, e.To, word))
		}
		return effect, nil
	})
	d.remind = entity.Command(d.Def, "remind", func(_ diary, _ entity.Context, e errand) (entity.Effect, error) {
		return entity.After(e.Delay, e.Timer, d.whisper, e.Words[0]), nil
	})
	d.cancel = entity.Command(d.Def, "cancel", func(_ diary, _ entity.Context, timer string) (entity.Effect, error) {
		return entity.Cancel(timer), nil
	})
	d.burn = entity.Command(d.Def, "burn", func(diary, entity.Context, none) (entity.Effect, error) { return entity.Delete(), nil })
	d.words = entity.Query(d.Def, "words", func(s diary, _ none) ([]string, error) { return s.Words, nil })
	return d
}

func (d *diaries) decide(s diary, _ entity.Context, word string) (entity.Effect, error) {
	switch {
	case word == "rude" && (len(s.Words) == 0 || s.Words[0] != "tolerant"):
		return entity.Effect{}, errRude
	case word == "panic":
		panic("the handler has failed")
	case word == "hang":
		d.hang <- struct{}{}
		<-d.release
	case word == "flood":
		return d.said.Emit(strings.Repeat("x", entity.MaxEffect)), nil
	case word == "bulk":
		return d.said.Emit(strings.Repeat("x", entity.MaxEffect/2)), nil
	}
	return d.said.Emit(word), nil
}

// stage is a cluster of diaries.
type stage struct {
	*testing.T
	*diaries
	cluster *testenv.Cluster
}

func start(t *testing.T, nodes int, options ...processors.Option) stage {
	return startWith(t, defineDiaries(options...), testenv.Config{Nodes: nodes})
}

func startWith(t *testing.T, d *diaries, config testenv.Config) stage {
	t.Parallel()
	config.Definitions = []processors.Definition{d.Def}
	return stage{t, d, testenv.Start(t, config)}
}

func (s stage) node() *troupe.Node { return s.cluster.Nodes()[0] }

func (s stage) groupOf(id string) string { return must(s.say.GroupOf(id))(s) }

func (s stage) shardOf(id string) troupe.Shard {
	return troupe.Shard(processors.Spec{Shards: s.Shards()}.ShardOf(id))
}

func write[C, R any](s stage, op *processors.CommandOp[C, R], id string, command C, options ...troupe.WriteOption) (R, error) {
	return troupe.Write(s.Context(), s.node(), op, command, append(options, troupe.Entity(id))...)
}

func read[Q, R any](s stage, op *processors.QueryOp[Q, R], query Q, where troupe.ReadOption) R {
	s.Helper()
	return must(troupe.Read(s.Context(), s.node(), op, query, where))(s)
}

func (s stage) hear(id string, words ...string) {
	s.Helper()
	for _, word := range words {
		must(write(s, s.say, id, word))(s)
	}
}

func (s stage) wantWords(id string, want ...string) {
	s.Helper()
	equal(s, "the words of "+id, read(s, s.words, none{}, troupe.Entity(id)), want)
}

func (s stage) awaitWords(id string, want ...string) {
	s.Helper()
	testenv.Eventually(s, func() error {
		if got, err := troupe.Read(s.Context(), s.node(), s.words, none{}, troupe.Entity(id)); !reflect.DeepEqual(got, want) {
			return fmt.Errorf("%s has %.200v, %w; want %.200v", id, got, err, want)
		}
		return nil
	})
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func fails[T any](_ T, err error) func(t testing.TB, target error, text string) {
	return func(t testing.TB, target error, text string) {
		t.Helper()
		if !errors.Is(err, target) || !strings.Contains(err.Error(), text) {
			t.Fatalf("got %v; want %v, and %q", err, target, text)
		}
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func numbered(count int) (words []string) {
	for i := range count {
		words = append(words, fmt.Sprint(i))
	}
	return words
}
