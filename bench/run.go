package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/troupe/troupe/internal/cli/local"
)

const runCommand = "run"

// runApart makes one run in a child, which inherits no heap or goroutine of another's.
func runApart(ctx context.Context, trialName string, entrantIndex, procs int) (got sample, err error) {
	dir, err := os.MkdirTemp(*dataDir, "bench-data-")
	if err != nil {
		return got, err
	}
	defer os.RemoveAll(dir)
	child, err := local.Command(slices.Concat(os.Args[1:], []string{runCommand, trialName, strconv.Itoa(entrantIndex), dir})...)
	if err != nil {
		return got, err
	}
	var output, complaints bytes.Buffer
	child.Stdout, child.Stderr = &output, &complaints
	child.Env = append(child.Env, fmt.Sprint("GOMAXPROCS=", procs))
	if err := child.Start(); err != nil {
		return got, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute+3**duration+*soakLength)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = child.Process.Kill() })
	if err := child.Wait(); err != nil {
		return got, errors.Join(ctx.Err(), fmt.Errorf("%w: %s", err, &complaints))
	}
	return got, json.Unmarshal(output.Bytes(), &got)
}

// runHere is the child's side of runApart.
func runHere(args []string) error {
	if len(args) != 3 {
		return errors.New("usage: run CASE ENTRANT DIR")
	}
	trials := allTrials()
	t := slices.IndexFunc(trials, func(t trial) bool { return t.name == args[0] })
	index, err := strconv.Atoi(args[1])
	if err != nil || t < 0 || index < 0 || index >= len(trials[t].entrants) {
		return fmt.Errorf("case %s has no entrant %s", args[0], args[1])
	}
	e := trials[t].entrants[index]
	if e.system != troupeSystem {
		*cpuProfile, *memProfile = "", ""
	}
	got, err := e.run(args[2])
	if err != nil {
		return err
	}
	return json.MarshalWrite(os.Stdout, got)
}
