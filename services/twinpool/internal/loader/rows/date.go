package rows

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

var (
	numericDate = lazy.Regexp(`^(\d{1,4})([-/. ]) ?(\d{1,2})[-/. ] ?(\d{1,4})\.?($|[T ,].*)`)
	// A year of two digits after a month's name, as in 5-Jan-24 and Jan 5, 24.
	shortYear     = lazy.Regexp(`^(?:\d{1,2}[-/. ]+\pL+|\pL+\.? \d{1,2})[-/., ]+\d\d($| )`)
	bareNumber    = lazy.Regexp(`^\d+([.,]\d+)?$`)
	ordinal       = lazy.Regexp(`(\d)(?:st|nd|rd|th)\b`)
	errShortYear  = errors.New("has a year of two digits, which could be in either century; write it as YYYY-MM-DD")
	errDateNumber = errors.New("is a number, not a date; format the column as dates, or write it as YYYY-MM-DD")
)

func spellDate(text string, settle settler) (string, habit, error) {
	if len(text) >= 10 && text[4] == '-' && text[7] == '-' && allDigits(text[:4]) {
		return text, 0, nil
	}
	// Postgres would read some day counts and Unix times as YYMMDD and the like.
	if bareNumber().MatchString(text) && (len(text) != len("20240131") || !allDigits(text)) {
		return "", 0, errDateNumber
	}
	text = ordinal().ReplaceAllString(typographic.Replace(text), "$1")
	match := numericDate().FindStringSubmatch(text)
	if match == nil {
		if shortYear().MatchString(text) {
			return "", 0, errShortYear
		}
		return text, 0, nil // The server reads the names of months.
	}
	first, _ := strconv.Atoi(match[1])
	second, _ := strconv.Atoi(match[3])
	third, _ := strconv.Atoi(match[4])
	iso := func(year, month, day int) string {
		return fmt.Sprintf("%04d-%02d-%02d%s", year, month, day, strings.TrimPrefix(match[5], ","))
	}
	switch {
	case len(match[1]) == 4:
		return iso(first, second, third), 0, nil
	case len(match[4]) != 4:
		return "", 0, errShortYear
	case first > 12:
		return iso(third, second, first), dayFirst, nil
	case second > 12:
		return iso(third, first, second), monthFirst, nil
	case first == second:
		return iso(third, first, second), 0, nil
	}
	switch shown := settle(dayFirst, monthFirst); {
	case shown == dayFirst, shown == 0 && match[2] == ".": // Where dates have dots, the day comes first.
		return iso(third, second, first), 0, nil
	case shown == monthFirst:
		return iso(third, first, second), 0, nil
	}
	return "", 0, fmt.Errorf("could be %s or %s; write it as one of these", iso(third, second, first), iso(third, first, second))
}
