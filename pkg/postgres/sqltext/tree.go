package sqltext

import "slices"

// mostDepth bounds the recursion over a tree. Deeper brackets stay plain tokens.
const mostDepth = 200

// A Node is a token, or an opening bracket with all that it encloses.
type Node struct {
	Token
	Inside Nodes
	// Stop is the offset just past the token, or past the closing bracket.
	Stop int
}

// Nodes stand side by side, in the same brackets.
type Nodes []Node

// Tree nests the tokens of sql by their round and square brackets.
func Tree(sql string) Nodes {
	nodes, _ := nest(slices.Collect(Tokens(sql)), 0)
	return nodes
}

func nest(tokens []Token, depth int) (nodes Nodes, rest []Token) {
	for len(tokens) > 0 && (depth == 0 || !tokens[0].Is(")") && !tokens[0].Is("]")) {
		node := Node{Token: tokens[0], Stop: tokens[0].End()}
		if tokens = tokens[1:]; depth < mostDepth && (node.Is("(") || node.Is("[")) {
			if node.Inside, tokens = nest(tokens, depth+1); len(tokens) > 0 {
				node.Stop, tokens = tokens[0].End(), tokens[1:]
			}
		}
		nodes = append(nodes, node)
	}
	return nodes, tokens
}

// IsName reports whether the node is a keyword or a name, bare or quoted.
func (n Node) IsName() bool { return n.Kind == Word || n.Kind == QuotedName }

// At is zero outside the nodes.
func (n Nodes) At(i int) Node {
	if i < 0 || i >= len(n) {
		return Node{}
	}
	return n[i]
}

// Keyword reports whether one of the words stands at i, and is not the name of a column there.
func (n Nodes) Keyword(i int, words ...string) bool {
	return slices.ContainsFunc(words, n.At(i).Is) && !n.At(i-1).Is(".") &&
		(!n.At(i-1).Is("as") || n.At(i).Is("select") || n.At(i).Is("("))
}

// Find returns where one of the keywords first stands from an index on, or else the number of nodes.
func (n Nodes) Find(from int, words ...string) int {
	for from < len(n) && !n.Keyword(from, words...) {
		from++
	}
	return min(from, len(n))
}

// Split cuts the nodes at each of the keywords.
func (n Nodes) Split(words ...string) (parts []Nodes) {
	for from := 0; from < len(n); {
		to := n.Find(from, words...)
		parts, from = append(parts, n[from:to]), to+1
	}
	return parts
}

// Any reports whether holds is true for some place in the nodes, at any depth.
func (n Nodes) Any(holds func(nodes Nodes, i int) bool) bool {
	for i, node := range n {
		if holds(n, i) || node.Inside.Any(holds) {
			return true
		}
	}
	return false
}

// IsQuery reports whether the nodes begin as a query does.
func (n Nodes) IsQuery() bool { return n.Keyword(0, "select", "with", "values", "table") }

// StartsFrom reports whether a FROM clause begins at i, which IS DISTINCT FROM does not.
func (n Nodes) StartsFrom(i int) bool { return n.Keyword(i, "from") && !n.At(i-1).Is("distinct") }

// Defines returns the body of the WITH query whose name stands at i, or nil.
func (n Nodes) Defines(i int) Nodes {
	if !n.At(i).IsName() || !n.Keyword(i-1, "with", "recursive", ",") {
		return nil
	}
	if i++; n.At(i).Is("(") {
		i++
	}
	if !n.At(i).Is("as") {
		return nil
	}
	for i++; n.At(i).Is("not") || n.At(i).Is("materialized"); {
		i++
	}
	return n.At(i).Inside
}
