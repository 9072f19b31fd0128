package stats

import (
	"encoding/csv"
	"math"
	"os"
	"strconv"
	"testing"
)

func TestTheyAgreeWithScipy(t *testing.T) {
	file, err := os.Open("testdata/scipy.csv")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	table := csv.NewReader(file)
	table.Comment = '#'
	rows, err := table.ReadAll()
	if err != nil || len(rows) < 150 {
		t.Fatal(len(rows), err)
	}
	functions := map[string]func(a, b float64) float64{
		"upper_bound": func(events, n float64) float64 { return UpperBound(int(events), int(n)) },
		"sign_test":   func(wins, losses float64) float64 { return SignTest(int(wins), int(losses)) },
		"tries_for":   func(rate, _ float64) float64 { return float64(TriesFor(rate)) },
	}
	for _, row := range rows {
		var numbers [3]float64
		for i := range numbers {
			if numbers[i], err = strconv.ParseFloat(row[i+1], 64); err != nil {
				t.Fatal(err)
			}
		}
		got, want := functions[row[0]](numbers[0], numbers[1]), numbers[2]
		if !(math.Abs(got-want) <= 1e-7*want+1e-300) {
			t.Errorf("%v: got %v", row, got)
		}
	}
}

func TestWithNoPairsAnyDifferenceCouldBeChance(t *testing.T) {
	if p := SignTest(0, 0); p != 1 {
		t.Error(p)
	}
}
