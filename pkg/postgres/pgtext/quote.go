package pgtext

import "strings"

var stringEscaper = strings.NewReplacer(`\`, `\\`, `'`, `''`)

// Literal quotes a string for SQL, whatever standard_conforming_strings is.
func Literal(text string) string { return "E'" + stringEscaper.Replace(text) + "'" }
