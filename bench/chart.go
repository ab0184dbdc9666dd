package main

import (
	"errors"
	"os"
	"strings"
	"text/template"
)

var chartTemplate = template.Must(template.New("").Parse(`<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{{.Height}}" font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="26" font-size="15" font-weight="bold">Thousands of calls a second, on three replicas</text>
{{- range .Bars}}
<g transform="translate(0 {{.Y}})">
{{- with .Case}}<text x="16" y="12" font-weight="bold">{{.}}</text>{{end -}}
<text x="230" y="12" text-anchor="end">{{.System}}</text>
<rect x="238" width="{{printf "%.1f" .Width}}" height="15" fill="{{.Color}}"/>
<text x="244" dx="{{printf "%.1f" .Width}}" y="12">{{printf "%.0f" .Thousands}}</text></g>
{{- end}}
</svg>
`))

type bar struct {
	Case, System, Color string
	Y                   int
	Thousands, Width    float64
}

// writeChart draws the rates of the write and read cases, to one scale.
func writeChart(path string, results []result) error {
	const rowHeight, gap, fullWidth = 18, 14, 460
	var bars []bar
	y, most := 44, 0.0
	for _, r := range results {
		if !strings.HasPrefix(r.name, "write") && !strings.HasPrefix(r.name, "read") {
			continue
		}
		for i, s := range r.finalists() {
			if s.system == bareSystem {
				continue
			}
			b := bar{System: s.name, Color: "#b4b9c2", Y: y, Thousands: s.median(rate) / 1000}
			if i == 0 {
				b.Case = r.name
			}
			if s.system == troupeSystem {
				b.Color = "#2563eb"
			}
			bars, y, most = append(bars, b), y+rowHeight, max(most, b.Thousands)
		}
		y += gap
	}
	for i := range bars {
		bars[i].Width = fullWidth * bars[i].Thousands / most
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(chartTemplate.Execute(file, struct {
		Height int
		Bars   []bar
	}{y, bars}), file.Close())
}
