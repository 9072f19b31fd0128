package runner

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const (
	renewEvery   = 4 * time.Second
	longestHold  = 30 * time.Minute
	closingLimit = 10 * time.Second
)

// A session is one hold of a run: a turn, or the carrying out of an approved call.
type session struct {
	*Runner
	*version
	agent.Conversation
	run    *registryv1.Run
	holder string
	// agentName is empty in a run of calls that a client makes itself.
	agentName string
	// earlier has the calls of the last window's run that still count.
	earlier []*gatev1.Step
	// client is nil unless such a call is under way.
	client *client
	// open is the record of the call that is under way, as the registry has it.
	open *registryv1.StoredCall
	// unreachable means that the last call could not keep a connection to its database.
	unreachable bool
	// upstreamDown means that it could not be sent to its upstream.
	upstreamDown bool
}

// hold runs work while it keeps a run held. The work goes on if the client goes away, because a call
// that is cut off costs far more than an answer that nobody reads.
func (r *Runner) hold(
	opened *registryv1.OpenRunResponse,
	work func(context.Context, *session) (outcome string, err error),
) error {
	ctx, cancel := context.WithTimeout(r.life, longestHold)
	defer cancel()
	s := &session{Runner: r, run: opened.GetRun(), holder: opened.GetHolder()}
	defer time.AfterFunc(renewEvery, func() { s.renew(ctx, cancel) }).Stop()

	closing := &registryv1.SaveRunRequest{RunId: s.run.GetId(), Holder: s.holder, Close: true}
	err := s.restore(ctx, opened)
	if err == nil {
		if closing.Outcome, err = work(ctx, s); closing.GetOutcome() != "" {
			s.fill(closing)
		}
	}
	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), closingLimit)
	defer done()
	if _, saveErr := r.Records.SaveRun(ctx, closing); saveErr != nil {
		return status.Errorf(codes.Unavailable, "run %s could not be stored: %s", s.run.GetId(), status.Convert(saveErr).Message())
	}
	return err
}

func (s *session) renew(ctx context.Context, lose func()) {
	for ctx.Err() == nil {
		if _, err := s.Records.SaveRun(
			ctx,
			&registryv1.SaveRunRequest{RunId: s.run.GetId(), Holder: s.holder},
		); status.Code(
			err,
		) == codes.Aborted {
			lose()
		}
		select {
		case <-time.After(renewEvery):
		case <-ctx.Done():
		}
	}
}

func (s *session) restore(ctx context.Context, opened *registryv1.OpenRunResponse) (err error) {
	if s.version, err = s.Runner.open(ctx, opened.GetServing()); err != nil {
		return err
	}
	state := opened.GetState()
	s.Conversation = agent.Conversation{
		Router:   s.Config.Router,
		Messages: state.GetMessages(),
		Trace:    state.GetTrace(),
		Turn:     s.run.GetTurns(),
	}
	s.Conversation.Run = &toolcall.Run{
		Toolbox: s.toolbox,
		Env:     s,
		Router:  s.Config.Router,
		Tools:   s.directTools(),
		Caller:  exact.Object(s.run.GetCallerJson()),
	}
	start := time.Now().Add(-s.RunWindow).UnixMilli()
	s.earlier = slices.DeleteFunc(state.GetEarlier(), func(step *gatev1.Step) bool { return step.GetUnixMillis() < start })
	if s.agentName = state.GetAgent(); s.agentName != "" {
		s.Conversation.Run.Tools = nil // The agent may have left its server.
		_ = s.speakAs(s.agentName)
	}
	if s.version.database.sandbox {
		s.Conversation.Run.Env = standIns{s}
	}
	return s.catchUp(ctx)
}

// speakAs makes the run a conversation with one of the bundle's agents.
func (s *session) speakAs(name string) error {
	switch s.Agent = s.bundle.Agent(name); {
	case s.Agent == nil && name == s.run.GetAgent():
		return status.Errorf(codes.InvalidArgument, "%s is a server, not an agent", name)
	case s.Agent == nil:
		return status.Errorf(codes.InvalidArgument, "%s has no agent %.100q", s.run.GetAgent(), name)
	case s.Agent.External != nil:
		return status.Errorf(
			codes.FailedPrecondition,
			"%s is an external agent, so Shipyard cannot chat as it; talk to its own application",
			name,
		)
	case len(s.Trace) > 0 && s.agentName != name:
		return status.Errorf(codes.InvalidArgument, "run %s is not a conversation with %s", s.run.GetId(), name)
	}
	s.agentName, s.Models, s.Conversation.Run.Tools = name, s.models(name), s.Agent.Tools
	return nil
}

func (s *session) mask() *mask.Mask { return mask.For(s.bundle, s.Trace, nil) }

func (s *session) fill(request *registryv1.SaveRunRequest) {
	request.State, request.MaskedTrace = &registryv1.RunState{
		Messages: s.Messages,
		Trace:    s.Trace,
		Agent:    s.agentName,
		Earlier:  s.earlier,
	}, s.mask().
		Trace(s.Trace)
}

// save stores the run as it stands, with the record of a call if there is one.
func (s *session) save(ctx context.Context, call *registryv1.StoredCall) (callID string, err error) {
	request := &registryv1.SaveRunRequest{RunId: s.run.GetId(), Holder: s.holder, Call: call}
	s.fill(request)
	response, err := s.Records.SaveRun(ctx, request)
	return response.GetCallId(), forModel(err)
}

// forModel lets the model hear why a repeat is refused.
func forModel(err error) error {
	if status.Code(err) == codes.AlreadyExists {
		return toolcall.Refusal(status.Convert(err).Message())
	}
	return err
}

// record describes a call for the registry, with and without its sensitive values.
func (s *session) record(step *gatev1.CallStep, state registryv1.CallState, transaction, result string) *registryv1.StoredCall {
	m := s.mask()
	m.LearnCall(step)
	m.Learn(result)
	return &registryv1.StoredCall{
		Call: &registryv1.Call{
			Id:            s.CallID(step),
			Tool:          step.GetTool(),
			Policy:        step.GetPolicy(),
			State:         state,
			ArgumentsJson: m.Text(step.GetArguments()),
			Result:        m.Text(result),
		},
		ArgumentsJson: step.GetArguments(),
		Result:        result,
		Transaction:   transaction,
		Serving:       s.serving,
		Sensitive:     step.GetSensitive(),
	}
}

func (s *session) move(ctx context.Context, from, to *registryv1.StoredCall, blockedBy string) error {
	_, err := s.Records.MoveCall(
		ctx,
		&registryv1.MoveCallRequest{
			From:            from.GetCall().GetState(),
			FromTransaction: from.GetTransaction(),
			To:              to,
			BlockedBy:       blockedBy,
		},
	)
	return forModel(err)
}
