package entity_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/processors/entity"
)

func TestScenarioFollowsAnEntity(t *testing.T) {
	d := defineDiaries()
	entity.Given(t, d.Def, d.said.Emit("one")).
		When(entity.Send(d.say, "a", "rude")).ThenRejected(errRude).
		When(entity.Send(d.count, "a", "two")).Then(d.said.Emit("two")).ThenReply(2).ThenState(diary{[]string{"one", "two"}}).
		When(entity.Send(d.remind, "a", errand{Timer: "t", Words: []string{"x"}, Delay: time.Hour})).Then(entity.After(time.Hour, "t", d.whisper, "x")).
		When(entity.Send(d.tell, "a", errand{})).Then().
		When(entity.Send(d.burn, "a", none{})).Then(entity.Delete()).ThenState(diary{})
}

// verdict is an entity.T that hands over the first failure.
type verdict struct{}

func (verdict) Helper()                           {}
func (verdict) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func TestScenarioSaysWhatIsWrong(t *testing.T) {
	d, runs := defineDiaries(), 0
	meddle := entity.Command(d.Def, "meddle", func(s diary, _ entity.Context, _ none) (entity.Effect, error) {
		s.Words[0] = "changed"
		return entity.Effect{}, nil
	})
	waver := entity.Command(d.Def, "waver", func(diary, entity.Context, none) (entity.Effect, error) {
		runs++
		return d.said.Emit(fmt.Sprint(runs)), nil
	})
	say := func(word string) entity.Effect { return entity.Send(d.say, "a", word) }
	for want, play := range map[string]func(*entity.Scenario[diary]){
		"said \"x\"\nwant\n\temit said \"y\"": func(s *entity.Scenario[diary]) { s.When(say("x")).Then(d.said.Emit("y")) },
		"want nothing":                        func(s *entity.Scenario[diary]) { s.When(say("x")).Then() },
		"was rejected: that is rude":          func(s *entity.Scenario[diary]) { s.When(say("rude")).Then() },
		"was not rejected":                    func(s *entity.Scenario[diary]) { s.When(say("x")).ThenRejected(errRude) },
		"the reply is 2, want 3":              func(s *entity.Scenario[diary]) { s.When(entity.Send(d.count, "a", "x")).ThenReply(3) },
		"the state is":                        func(s *entity.Scenario[diary]) { s.ThenState(diary{}) },
		"changed the state":                   func(s *entity.Scenario[diary]) { s.When(entity.Send(meddle, "a", none{})) },
		"decided differently":                 func(s *entity.Scenario[diary]) { s.When(entity.Send(waver, "a", none{})) },
		"one entity.Send":                     func(s *entity.Scenario[diary]) { s.When(entity.Delete()) },
		"would be parked":                     func(s *entity.Scenario[diary]) { s.WhenReturned(say("x"), errRude) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("the failure is %q, want %q", got, want)
				}
			}()
			play(entity.Given(verdict{}, d.Def, d.said.Emit("one")))
		}()
	}
}
