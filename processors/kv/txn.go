package kv

import (
	"errors"
	"fmt"

	"github.com/troupe/troupe/processors"
)

// MaxSteps is the most conditions, and the most steps, in a transaction.
const MaxSteps = 1024

// TxnRequest is the payload of [Txn].
type TxnRequest struct {
	If   []Condition `json:"if,omitzero"`
	Then []Step      `json:"then"`
}

// Condition holds if a key is at a version, or is missing and the version is 0.
type Condition struct {
	Key     string `json:"key"`
	Version uint64 `json:"version"`
}

// Step has exactly one of its fields. It sees the steps before it.
type Step struct {
	Put    *PutRequest    `json:"put,omitzero"`
	Delete *DeleteRequest `json:"delete,omitzero"`
	Add    *AddRequest    `json:"add,omitzero"`
	Get    *GetRequest    `json:"get,omitzero"`
}

// TxnResult is the result of [Txn].
type TxnResult struct {
	// Results has each step's key as the step left it. That of a put has no value.
	Results []GetResult `json:"results"`
}

// Validate requires a step, and checks each as if it stood alone.
func (r TxnRequest) Validate() error {
	if len(r.Then) == 0 || max(len(r.If), len(r.Then)) > MaxSteps {
		return fmt.Errorf(`field "then" must have 1 to %d steps, and "if" at most as many conditions`, MaxSteps)
	}
	for i, condition := range r.If {
		if err := checkKey(condition.Key); err != nil {
			return fmt.Errorf("condition %d: %w", i+1, err)
		}
	}
	for i, step := range r.Then {
		if err := step.check(); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return nil
}

func (s Step) check() error {
	switch s {
	case Step{}:
	case Step{Put: s.Put}:
		return s.Put.Validate()
	case Step{Delete: s.Delete}:
		return s.Delete.Validate()
	case Step{Add: s.Add}:
		return s.Add.Validate()
	case Step{Get: s.Get}:
		return s.Get.Validate()
	}
	return errors.New("it must have exactly one of put, delete, add and get")
}

// txn tries its steps on a copy of their keys, and runs them only if all succeed there.
func (s *store) txn(e processors.Entry, r TxnRequest) (TxnResult, error) {
	for _, condition := range r.If {
		if err := s.expect(condition.Key, condition.Version); err != nil {
			return TxnResult{}, err
		}
	}
	trial := &store{version: s.version}
	for _, step := range r.Then {
		if item, found := s.items.Get(step.key()); found {
			trial.items.Set(step.key(), item)
		}
	}
	result, err := trial.run(processors.Entry{}, r.Then)
	if err != nil {
		return result, err
	}
	return s.run(e, r.Then)
}

func (s Step) key() string {
	switch {
	case s.Put != nil:
		return s.Put.Key
	case s.Delete != nil:
		return s.Delete.Key
	case s.Add != nil:
		return s.Add.Key
	}
	return s.Get.Key
}

func (s *store) run(e processors.Entry, steps []Step) (result TxnResult, err error) {
	room := processors.MaxPayload - len(`{"results":[]}`)
	for i, step := range steps {
		switch {
		case step.Put != nil:
			_, err = s.put(e, *step.Put)
		case step.Delete != nil:
			_, err = s.delete(e, *step.Delete)
		case step.Add != nil:
			_, err = s.add(e, *step.Add)
		}
		after, _ := s.get(GetRequest{step.key()})
		if step.Put != nil {
			after.Value = nil
		}
		if room -= len(`{"found":false,"value":,"version":18446744073709551615},`) + len(after.Value); room < 0 {
			err = ErrResultTooLarge
		}
		if err != nil {
			return TxnResult{}, fmt.Errorf("step %d: %w", i+1, err)
		}
		result.Results = append(result.Results, after)
	}
	return result, nil
}
