package dashboard

import (
	"io"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/services/dashboard/internal/view"
)

// A mistake is a refusal of what was typed in one field. forms.ts shows it beside that field.
type mistake struct {
	error
	field string
}

func (m mistake) GRPCStatus() *status.Status { return status.Convert(m.error) }

// inField leaves as it is an error that no other text would mend, such as an outage.
func inField(field string, err error) error {
	if slices.Contains([]codes.Code{codes.InvalidArgument, codes.NotFound, codes.AlreadyExists}, status.Code(err)) {
		return mistake{err, field}
	}
	return err
}

func mistakeIn(field, format string, args ...any) error {
	return mistake{status.Errorf(codes.InvalidArgument, format, args...), field}
}

func (v *pageRequest) explain(m mistake) {
	v.w.Header().Set("X-Field", m.field)
	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	v.w.WriteHeader(httpStatus(m))
	_, _ = io.WriteString(v.w, view.Sentence(status.Convert(m).Message())) // The browser has gone.
}
