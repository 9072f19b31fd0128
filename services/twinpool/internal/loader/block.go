package loader

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader/source"
)

const (
	mostBlockRetries = 2000
	// untranslated is the message of pg_shipyard_load.translate for SQL that it has not seen.
	untranslated = "shipyard: untranslated"
)

var (
	createsRoles = lazy.Regexp(`(?i)\bcreate\s+(role|user|group)\b`)
	missingRole  = lazy.Regexp(`^role "(.*)" does not exist$`)
)

// A block is a DO block whose statements are translated in place, so that its own conditions
// still decide which of them run. A statement with an effect only leaves a note that it was
// reached, and the effects follow when the block has ended.
type block struct {
	*loader
	dynamic bool
	effects []func(context.Context) error
	// translations holds what the block's dynamic SQL has become.
	translations   map[string]string
	named, created []string
}

func (l *loader) runBlock(ctx context.Context, s *statement) error {
	at := s.skip(1, "language plpgsql")
	if s.at(at).Kind != sqltext.String || s.at(at).Unclosed {
		return l.exec(ctx, s.sql)
	}
	b := &block{loader: l, translations: map[string]string{}}
	body := s.at(at).Value()
	rewritten := b.rewrite(parse(body))
	if rewritten != body {
		s.replace(at, at+1, literal(rewritten))
	}
	if err := b.run(ctx, s.edited()); err != nil || len(b.effects) == 0 {
		return err
	}
	var reached []int
	if err := l.Owner.QueryRow(ctx, "select pg_catalog.current_setting('shipyard_load.reached')::pg_catalog.int4[]").
		Scan(&reached); err != nil {
		return err
	}
	for _, i := range reached {
		if i >= 0 && i < len(b.effects) {
			if err := b.effects[i](ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// run repeats the block until its dynamic SQL needs no further role or translation.
func (b *block) run(ctx context.Context, sql string) error {
	guarded := b.dynamic && b.inTransaction()
	if guarded {
		if err := b.exec(ctx, "savepoint shipyard_load"); err != nil {
			return err
		}
	}
	for range mostBlockRetries {
		if err := b.brief(ctx); err != nil {
			return err
		}
		err := b.exec(ctx, sql)
		if err == nil && guarded {
			return b.exec(ctx, "release shipyard_load")
		}
		if err == nil || !b.dynamic || !b.learn(err) {
			return err
		}
		if guarded {
			if err := b.exec(ctx, "rollback to shipyard_load"); err != nil {
				return err
			}
		}
	}
	return source.Failf(0, "this block builds more than the limit of %d statements on roles and owners", mostBlockRetries)
}

// brief creates the roles that the block names, and passes the helpers what they need to know.
func (b *block) brief(ctx context.Context) error {
	if err := b.roles.ensure(ctx, b.named); err != nil {
		return err
	}
	visible := slices.Clone(b.roles.superusers)
	for name, role := range b.roles.byName {
		if role.declared || slices.Contains(b.named, name) && !slices.Contains(b.created, name) {
			visible = append(visible, name)
		}
	}
	translations, err := json.Marshal(b.translations)
	if err != nil {
		return err
	}
	return b.exec(ctx, call("begin_block", pgtext.ArrayLiteral(visible), string(translations)))
}

// learn reports whether another try could get past the error.
func (b *block) learn(err error) bool {
	fault := pgtext.QueryFault(err)
	if fault == nil {
		return false
	}
	if _, known := b.translations[fault.Detail]; fault.Message == untranslated && !known {
		var parts []string
		for _, statement := range sqltext.Split(fault.Detail) {
			parts = append(parts, b.inline(parse(statement.SQL)))
		}
		b.translations[fault.Detail] = strings.Join(parts, "; ")
		return true
	}
	match := missingRole().FindStringSubmatch(fault.Message)
	if match == nil || !b.roles.isProjects(match[1]) || slices.Contains(b.named, match[1]) {
		return false
	}
	b.named = append(b.named, match[1])
	return true
}

func (b *block) rewrite(body *statement) string {
	for i := 1; i < len(body.tokens); i++ {
		if body.past(i-1, ";", "begin", "then", "else", "loop") < 0 ||
			body.past(
				i,
				"create",
				"alter",
				"drop",
				"grant",
				"revoke",
				"comment on",
				"set",
				"reset",
				"refresh",
				"reassign",
				"perform",
				"execute",
			) < 0 {
			continue
		}
		end := body.find(i, ";")
		if end < 0 {
			break
		}
		if body.at(i).Is("execute") {
			b.dynamic = true
			if sqlEnd := body.find(i, "into", "using", ";"); sqlEnd > i+1 {
				body.replace(i+1, sqlEnd, "pg_shipyard_load.translate(("+body.text(i+1, sqlEnd)+")::text)")
			}
		} else if sql := b.inline(parse(body.text(i, end))); sql != body.text(i, end) {
			if strings.HasPrefix(sql, helperCall) {
				sql = "PERFORM" + strings.TrimPrefix(sql, "SELECT")
			}
			body.replace(i, end, sql)
		}
		i = end
	}
	// "If the role is missing, create it and grant" must not depend on what the cluster has seen.
	if createsRoles().MatchString(body.sql) {
		for i := range body.tokens {
			table := body.skip(i+1, "pg_catalog .")
			if body.past(i, "from", "join") >= 0 && body.past(table, "pg_roles", "pg_authid", "pg_user") >= 0 {
				body.replace(i+1, table+1, "pg_shipyard_load."+body.at(table).Value())
			}
		}
	}
	return body.edited()
}

// inline returns the SQL that stands for a statement inside the block.
func (b *block) inline(s *statement) string {
	step := b.translate(s)
	b.named = append(b.named, step.roles...)
	switch {
	case step.effect != nil:
		b.effects, b.created = append(b.effects, step.effect), append(b.created, step.creates)
		return call("reach", strconv.Itoa(len(b.effects)-1), step.creates)
	case step.sql == "":
		return call("skip")
	}
	return step.sql
}
