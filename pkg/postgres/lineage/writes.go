package lineage

import "slices"

// write notes what an INSERT, UPDATE, DELETE or MERGE copies, and returns the shape of its RETURNING.
func (r *reader) write(ns nodes, in *scope) shape {
	verb := ns[0]
	ns, returning := ns[1:].skip("into", "from", "only").cut("returning")
	path, rest := ns.path()
	if path == nil {
		return shape{}
	}
	table := path[len(path)-1]
	target := &scope{name: table, shape: r.source(table), outer: in}
	if rest = rest.skip("as", "*"); rest.at(0).isName() && !rest.isQuery() &&
		!rest[0].isOneOf("set", "using", "where", "default", "overriding") {
		target.name, rest = rest[0].Value(), rest[1:]
	}
	inner := target
	switch {
	case verb.Is("insert"):
		rows, conflict := rest.cut("conflict")
		r.insert(table, rows, in)
		_, set := conflict.cut("set")
		r.assign(table, set, &scope{name: "excluded", shape: r.afterWrites(table), outer: target})
	case verb.Is("merge"):
		clauses := rest.skip("using").split("when")
		if len(clauses) > 0 {
			inner = r.relations(clauses[0], target)
		}
		// A CASE has WHEN too, so each action is read from its own keyword on.
		for i, n := range rest {
			if action := rest[i+1:].beforeNextMatch(); n.Is("set") {
				r.assign(table, action, inner)
			} else if n.Is("insert") {
				r.insert(table, action, inner)
			}
		}
	default:
		body, _ := rest.cut("where")
		set, from := body.cut("from", "using")
		inner = r.relations(from, target)
		r.assign(table, set.skip("set"), inner)
	}
	target.shape = r.afterWrites(table)
	return r.list(returning, inner, in)
}

// beforeNextMatch is one action of a MERGE.
func (ns nodes) beforeNextMatch() nodes {
	for i, n := range ns {
		if n.Is("when") && (ns.at(i+1).Is("matched") || ns.at(i+2).Is("matched")) {
			return ns[:i]
		}
	}
	return ns
}

// afterWrites is a table's shape with the columns that this statement has copied into.
func (r *reader) afterWrites(table string) shape {
	written := &Tracer{r.declared, Sources{table: slices.Concat(r.sources[table], r.Written[table])}}
	return written.source(table)
}

func (r *reader) insert(table string, ns nodes, in *scope) {
	var names []string
	if first := ns.at(0); first.Is("(") && !first.inner.isQuery() {
		names, ns = first.inner.names(), ns[1:]
	}
	if ns.at(0).Is("overriding") {
		ns = ns.from(3)
	}
	rows := r.query(ns, in)
	if names == nil {
		rows = shape{loose: true, opaque: rows.any()}
	}
	r.store(table, rows.renamed(names))
}

func (r *reader) assign(table string, set nodes, in *scope) {
	set, _ = set.cut("where")
	for _, assignment := range set.split(",") {
		target, value := assignment.cut("=")
		names := []string{target.at(0).Value()}
		if target.at(0).Is("(") {
			names = target[0].inner.names()
		}
		taint := r.expression(value, in)
		for _, name := range names {
			r.store(table, shape{columns: []column{{name, taint}}})
		}
	}
}

// create notes what a new table or view takes from its query.
func (r *reader) create(ns nodes, in *scope) {
	head, query := ns.cut("as")
	_, name := head.cut("table", "view")
	if path, rest := name.skip("if", "not", "exists").path(); path != nil && query.isQuery() {
		r.store(path[len(path)-1], r.query(query, in).renamed(rest.at(0).inner.names()))
	}
}

func (r *reader) store(table string, rows shape) {
	if rows.opaque {
		rows.columns = []column{{Everything, mixed}}
	}
	for _, c := range rows.columns {
		if c.Any() && !slices.Contains(r.Written[table], c.name) {
			r.Written[table] = append(r.Written[table], c.name)
		}
	}
}
