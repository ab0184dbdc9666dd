package main

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

const absent = "–"

func printReport(results []result) {
	fmt.Printf("%s, %d cores; medians of %d runs of %v, with the range\n", runtime.Version(), runtime.NumCPU(), *rounds, *duration)
	printTargets(results)
	printDetails(results)
	for _, r := range results {
		for _, s := range r.series {
			printPeriods(s.samples[0].Periods)
		}
	}
}

func printTargets(results []result) {
	var rows [][]string
	for _, r := range results {
		for _, t := range r.targets {
			rows = append(rows, r.targetRow(t))
		}
	}
	printTable([]string{"Case", "Troupe", "Peer", "Peer's figure", "Ratio", "Target", "Verdict"}, rows)
}

func (r result) targetRow(t target) []string {
	ours, haveOurs := r.lookUp(t.ours)
	if t.theirs == (figure{}) {
		return []string{t.about, t.ours.metric.format(ours), absent, absent, absent, "≤ " + t.ours.metric.format(t.bound), ifMeasured(haveOurs, verdict(ours <= t.bound))}
	}
	against := t.theirs.entrant
	if against == t.ours.entrant {
		against = string(t.theirs.metric)
	}
	theirs, haveTheirs := r.lookUp(t.theirs)
	relation, met := t.judge(ours / theirs)
	bounded := t.bound != unbounded
	return []string{
		t.about, ifMeasured(haveOurs, t.ours.metric.format(ours)),
		against, ifMeasured(haveTheirs, t.theirs.metric.format(theirs)),
		ifMeasured(haveOurs && haveTheirs, fmt.Sprintf("%.2f×", ours/theirs)),
		ifMeasured(bounded, fmt.Sprintf("%s %g×", relation, t.bound)), ifMeasured(bounded && haveOurs && haveTheirs, verdict(met)),
	}
}

func ifMeasured(measured bool, text string) string {
	if measured {
		return text
	}
	return absent
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

// printDetails gives neighbouring trials one table if they measure the same things.
func printDetails(results []result) {
	var rows [][]string
	for i, r := range results {
		for _, s := range r.finalists() {
			row := []string{r.name, s.name, s.settings()}
			for _, m := range r.metrics {
				row = append(row, s.spread(m))
			}
			rows = append(rows, row)
		}
		if i+1 == len(results) || !slices.Equal(r.metrics, results[i+1].metrics) {
			printTable(slices.Concat([]metric{"Case", "System", "Best setting"}, r.metrics), rows)
			rows = nil
		}
	}
}

func printPeriods(periods []sample) {
	metrics := []metric{rate, p50, p99, snapshotCount, memory, disk}
	var rows [][]string
	for i, period := range periods {
		row := []string{(*soakLength * time.Duration(i+1) / soakPeriods).String()}
		for _, m := range metrics {
			row = append(row, m.format(period.Values[m]))
		}
		rows = append(rows, row)
	}
	printTable(slices.Concat([]metric{"Long run, until"}, metrics), rows)
}

func (s *series) spread(m metric) string {
	switch values := s.values(m); len(values) {
	case 0:
		return absent
	case 1:
		return m.format(values[0])
	default:
		return fmt.Sprintf("%s (%s to %s)", m.format(s.median(m)), m.format(values[0]), m.format(values[len(values)-1]))
	}
}

func printTable[Heading ~string](headings []Heading, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Print("\n|")
	for _, heading := range headings {
		fmt.Printf(" %s |", heading)
	}
	fmt.Printf("\n|%s\n", strings.Repeat("---|", len(headings)))
	for _, row := range rows {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
	}
}

// printJSON gives each trial's first target, in calls a second or in microseconds.
func printJSON(results []result) error {
	for _, r := range results {
		t := r.targets[0]
		ours, haveOurs := r.lookUp(t.ours)
		theirs, haveTheirs := r.lookUp(t.theirs)
		unit := 1.0
		if t.ours.metric != rate {
			unit = 1e-6
		}
		line := struct {
			Case   string  `json:"case"`
			Troupe float64 `json:"troupe,omitzero"`
			Peer   float64 `json:"peer,omitzero"`
			Ratio  float64 `json:"ratio,omitzero"`
		}{Case: r.name, Troupe: math.Round(ours / unit), Peer: math.Round(theirs / unit)}
		if haveOurs && haveTheirs {
			line.Ratio = math.Floor(1000*t.ours.metric.advantage(ours, theirs)) / 1000
		}
		text, err := json.Marshal(line)
		if err != nil {
			return err
		}
		fmt.Printf("%s\n", text)
	}
	return nil
}
