package sqltext

// Names returns every name in sql, unquoted, and for a dotted one each of its beginnings.
func Names(sql string) []string {
	var names []string
	qualifier := ""
	for token := range Tokens(sql) {
		switch {
		case token.Kind == Word || token.Kind == QuotedName:
			names, qualifier = append(names, qualifier+token.Value()), ""
		case token.Is(".") && len(names) > 0:
			qualifier = names[len(names)-1] + "."
		default:
			qualifier = ""
		}
	}
	return names
}

// PreparesGround reports whether later statements may depend on sql having run.
func PreparesGround(sql string) bool {
	words := Keywords(sql, 1)
	return len(words) == 1 && (words[0] == "CREATE" || words[0] == "ALTER" || words[0] == "SET")
}
