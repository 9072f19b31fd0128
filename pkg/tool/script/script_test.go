package script

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"
)

func newPool(t *testing.T, ownTime time.Duration) *Pool {
	p := &Pool{OwnTime: ownTime}
	t.Cleanup(p.Close)
	return p
}

func expect(t *testing.T, p *Pool, source, want string) {
	t.Helper()
	got, err := p.Run(t.Context(), Call{Source: source, Globals: `{"args": {"__proto__": {"admin": true}}}`})
	if _, thrown := errors.AsType[*Thrown](err); err != nil && (thrown || !strings.Contains(err.Error(), want)) ||
		err == nil && got != want {
		t.Errorf("%s\ngot %.200s, %v\nwant %s", source, got, err, want)
	}
}

func TestCheckNamesTheLine(t *testing.T) {
	p := newPool(t, 0)
	for source, line := range map[string]int{"return )": 1, "let a\n\nlet b = ;\n": 3, "let a\nlet a": 2, "if (a) {\nb()\n": 2, "}); (function () {": 0} {
		if fault, ok := errors.AsType[*Fault](p.Check(t.Context(), source)); !ok || fault.Line != line {
			t.Errorf("%q: got %v, want a fault on line %d", source, fault, line)
		}
	}
	if err := p.Check(t.Context(), "for (;;) await missing\n//# sourceMappingURL=absent.map"); err != nil {
		t.Error(err)
	}
}

func TestTheLanguage(t *testing.T) {
	p := newPool(t, time.Minute) // The largest result is slow to make under the race detector.
	for source, want := range map[string]string{
		`return [typeof require, typeof process, typeof fetch, args.admin]`:                                  `["undefined","undefined","undefined",null]`,
		`const e = 1; try { throw new Error("a") } catch ({message}) { return message + e } finally {}`:      `"a1"`,
		`let n = 0; for (;;) try { if (++n > 2) break; continue } finally { n += 0.5 } return n`:             `3`,
		`try { JSON.parse("{") } catch (e) { return e.name }`:                                                `"SyntaxError"`,
		`return Promise.reject(new Error("a")).catch(e => e.message).then(m => m + "b").finally(() => null)`: `"ab"`,
		`console.log(1); return new Date(0).getHours()`:                                                      `0`,
		"\n\nundeclared = 1":                              "line 3 of the script: ReferenceError",
		`try { early } catch {} let early`:                "before initialization",
		`return {get a() { return missing }}`:             "missing is not defined",
		`const a = {}; a.a = a; return a`:                 "circular",
		`await new Promise(() => {})`:                     "nothing will settle",
		`return "x".repeat(17 << 20)`:                     "more than 16 MiB",
		`await Promise.any([(async () => missing)(), 1])`: "missing is not defined",
	} {
		expect(t, p, source, want)
	}
}

func TestNothingIsCarriedToTheNextCall(t *testing.T) {
	p := newPool(t, 0)
	for range 3 {
		expect(
			t,
			p,
			`const seen = [globalThis.a, {}.b, args.c]; globalThis.a = Object.prototype.b = args.c = 1; return seen`,
			`[null,null,null]`,
		)
		expect(t, p, `try { missing } catch {}`, "missing is not defined")
	}
	if len(p.all) != 1 {
		t.Errorf("%d children served one caller", len(p.all))
	}
}

func TestARunawayCostsOneChild(t *testing.T) {
	quick, patient := newPool(t, 500*time.Millisecond), newPool(t, time.Minute)
	for _, loop := range []string{`for (;;) try { for (;;); } catch {}`, `for (;;) await 0`} {
		expect(t, quick, loop, "time limit of 500ms")
	}
	for _, hog := range []string{`const a = []; for (;;) a.push("x".repeat(1 << 20))`, `"x".repeat(2 ** 30).length`, `new Uint8Array(2 ** 31 - 1).fill(1)`} {
		expect(t, patient, `try { `+hog+` } catch {}`, "memory limit of 256 MiB")
		expect(t, patient, `return new Uint8Array(100 << 20).length`, "104857600")
	}
	if len(quick.all) != 0 {
		t.Errorf("%d children are left", len(quick.all))
	}
}

func TestChildrenAreReplacedAndReaped(t *testing.T) {
	p := newPool(t, 0)
	expect(t, p, "return 1", "1")
	p.idle[0].stop()
	expect(t, p, "return 1", "1")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := p.Run(
		ctx,
		Call{Source: `db.query("x"); for (;;);`, Globals: "{}", Query: func(context.Context, Query) (Rows, error) {
			cancel()
			return Rows{List: []byte("[]")}, nil
		}},
	)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled call gave %v", err)
	}

	expect(t, p, "return 1", "1")
	pid := p.idle[0].cmd.Process.Pid
	if p.Close(); !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		t.Error("the child outlived Close")
	}
}
