package toolcall

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

// Live is an environment in which tools reach outside. In no other is a request sent or a secret read.
type Live interface {
	Environment
	// Variable returns the value of a ${VAR} that the project was granted, or "".
	Variable(name string) string
	// CallID names a call for idempotency keys. It stays the same across retries and approval.
	CallID(call *gatev1.CallStep) string
}

// live returns nil in a rehearsal, whatever else its environment can do.
func (c *call) live() Live {
	if _, rehearsing := c.Env.(Rehearsal); rehearsing {
		return nil
	}
	live, _ := c.Env.(Live)
	return live
}

// scope notes each secret that is read through it, so that it can be masked.
func (c *call) scope() outbound.Scope {
	scope := outbound.Scope{
		Args:      c.args,
		Caller:    c.Caller,
		Variables: c.tool.Variables,
		CallID:    "call-" + strconv.Itoa(int(c.step.GetNumber())),
	}
	if c.app != nil {
		scope.Lookup = c.appVariable
	}
	if live := c.live(); live != nil {
		scope.CallID = live.CallID(c.step)
		scope.Lookup = func(name string) string {
			if c.secrets == nil {
				c.secrets = outbound.Secrets{}
			}
			c.secrets[name] = live.Variable(name)
			return c.secrets[name]
		}
	}
	return scope
}

func render(scope outbound.Scope, spec *bundle.HTTP) (outbound.Request, error) {
	request, err := scope.Render(spec)
	if unfit, ok := errors.AsType[*outbound.ArgumentError](err); ok {
		err = invalid("The arguments are not valid: %v.", unfit)
	}
	return request, err
}

// traceHTTP records the tool's request with masks in the place of its secrets.
func (c *call) traceHTTP(spec *bundle.HTTP) error {
	scope := c.scope()
	scope.Masked = true
	request, err := render(scope, spec)
	if err == nil {
		c.trace(request)
	}
	return err
}

func (c *call) trace(request outbound.Request) {
	headers := make(map[string]string, len(request.Headers))
	for name, value := range request.Headers {
		headers[strings.ToValidUTF8(name, "")] = limitText(c.secrets.Mask(value))
	}
	body := c.secrets.Mask
	if json.Valid([]byte(request.Body)) {
		body = c.secrets.MaskJSON
	}
	c.step.Requests = append(c.step.Requests, &gatev1.HttpRequest{
		Method: request.Method, Url: c.secrets.Mask(request.URL), Headers: headers, Body: body(request.Body),
	})
}

func (c *call) expandAll(texts []string) (expanded []string, err error) {
	expanded = make([]string, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		expanded[i], err = c.scope().Expand(texts[i])
	}
	return expanded, err
}

func (c *call) send(
	ctx context.Context,
	request outbound.Request,
	allowed []string,
	timeout time.Duration,
) (outbound.Response, error) {
	if c.live() == nil && c.app == nil {
		return outbound.Response{}, errors.New("the tool reaches outside, and this environment does not")
	}
	hosts, err := c.expandAll(allowed)
	if err != nil {
		return outbound.Response{}, err
	}
	if err := c.intendToSend(ctx); err != nil {
		return outbound.Response{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(timeout, outbound.TimeLimit))
	defer cancel()
	if c.app != nil {
		return c.sendToApp(ctx, request, hosts)
	}
	response, err := outbound.Send(ctx, request, hosts)
	c.noteEffect(request, response, err)
	return response, err
}

// intendToSend records the call before its first request.
func (c *call) intendToSend(ctx context.Context) error {
	if recorder := c.recorder(); recorder != nil && !c.sent {
		if err := recorder.Intend(ctx, c.step, "", ""); err != nil {
			return err
		}
	}
	c.sent = true
	return nil
}

func (c *call) executeHTTP(ctx context.Context, body bundle.Body) (string, error) {
	request, err := render(c.scope(), body.HTTP)
	if err != nil {
		return "", err
	}
	if err := c.traceHTTP(body.HTTP); err != nil {
		return "", err
	}
	response, err := c.send(ctx, request, body.AllowHosts, time.Duration(body.HTTP.TimeoutMS)*time.Millisecond)
	text := strings.TrimSpace(strings.TrimPrefix(response.Body, "\uFEFF"))
	switch {
	case err != nil:
		return "", err
	case response.Status >= http.StatusMultipleChoices:
		if json.Valid([]byte(text)) {
			text = c.secrets.MaskJSON(text)
		}
		return "", toolError(strings.TrimSuffix(fmt.Sprintf("The service answered with status %d: %s", response.Status, text), ": "))
	case text == "":
		return fmt.Sprintf(`{"status":%d}`, response.Status), nil
	case json.Valid([]byte(text)):
		return text, nil
	}
	return exact.String(text), nil
}

// A maskedError keeps its cause for errors.Is, and never prints it.
type maskedError struct {
	message string
	cause   error
}

func (e maskedError) Error() string { return e.message }
func (e maskedError) Unwrap() error { return e.cause }

func (c *call) mask(result string, err error) (string, error) {
	if len(c.secrets) == 0 {
		return result, err
	}
	if end, ok := errors.AsType[*ending](err); ok {
		return "", &ending{end.outcome, end.policy, c.secrets.Mask(end.message)}
	}
	if err != nil {
		return "", maskedError{c.secrets.Mask(err.Error()), err}
	}
	return c.secrets.MaskJSON(result), nil
}
